"""What the machine offers the codec."""

import torch

from tts_server.errors import InvalidSettings


def find_device(name: str) -> torch.device:
    if name == "cpu":
        return torch.device("cpu")
    cards = _card_count()
    if name == "auto":
        return torch.device("cuda:0" if cards else "cpu")
    index = int(name.partition(":")[2] or 0)
    if index >= cards:
        raise InvalidSettings(
            f"codec_device is {name}, but torch {torch.__version__} sees {cards} CUDA device(s). "
            "Name one that exists, counting from cuda:0, or set codec_device to cpu."
        )
    return torch.device("cuda", index)


def name_of_card(uuid: str) -> str | None:
    """torch's name for the card that nvidia-smi knows by `uuid`, if torch sees it."""
    for index in range(_card_count()):
        if f"GPU-{torch.cuda.get_device_properties(index).uuid}" == uuid:
            return f"cuda:{index}"
    return None


def _card_count() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def has_onednn(device: torch.device) -> bool:
    wide_x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return device.type == "cpu" and wide_x86 and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def has_graphs(device: torch.device) -> bool:
    return device.type == "cuda"


def fast_reduced_type(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that the hardware multiplies faster than float32. float16 is the more exact by 18 dB."""
    if device.type == "cuda":
        return torch.float16 if torch.cuda.get_device_capability(device) >= (7, 0) else None
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None
