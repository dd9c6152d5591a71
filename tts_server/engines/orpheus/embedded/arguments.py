"""From the memory plan to the arguments of AsyncLLMEngine."""

import secrets
from pathlib import Path
from typing import Any

from tts_server.engines.hub import fetch_folder
from tts_server.engines.orpheus.plan.memory import MemoryPlan
from tts_server.engines.orpheus.plan.options import MOST_STREAMS, Options
from tts_server.errors import ModelUnavailable

UNPLANNED_FRACTION = 0.75
"""For a card that cannot be asked about its memory."""
_OWN_DOWNLOAD = ("revision", "download_dir", "hf_token")


def fetch_weights(options: Options) -> str:
    """What to give vLLM as its model. Blocks while it downloads."""
    if options.passed_on.get("load_format", "auto") != "auto" or any(map(options.passed_on.get, _OWN_DOWNLOAD)):
        return str(Path(options.model).expanduser())  # vLLM knows best what these need.
    # Never every *.bin: fine-tunes are often uploaded with their optimizer's state.
    for pattern in ("*.safetensors", "pytorch_model*.bin"):
        folder = fetch_folder(options.model, ["*config.json", "*.index.json", pattern])
        if any(folder.glob(pattern)):
            for file in folder.glob("*.safetensors"):
                _check_whole(file)
            return str(folder)
    raise ModelUnavailable(f"{options.model} has no weights in safetensors files. Name a whole, merged model.")


def _check_whole(file: Path) -> None:
    """Reads only the header. vLLM would take a damaged one's first bytes for a size, and run out of memory."""
    from safetensors import SafetensorError, safe_open  # It comes with vLLM.

    try:
        safe_open(file, "numpy")
    except (SafetensorError, OSError) as error:
        raise ModelUnavailable(
            f"The weights file {file} is damaged or incomplete ({error}). Delete it and download it again."
        ) from None


def engine_arguments(options: Options, plan: MemoryPlan | None) -> dict[str, Any]:
    arguments: dict[str, Any] = {
        "model": options.model,
        "max_model_len": options.max_model_len,
        "quantization": options.quantization,
        # Without a plan, vLLM's auto also picks a dtype that the card has.
        "dtype": options.dtype,
        "gpu_memory_utilization": options.gpu_memory_utilization or UNPLANNED_FRACTION,
        "max_num_seqs": min(options.max_num_seqs or MOST_STREAMS, MOST_STREAMS),
        "scheduling_policy": "fcfs",
        # With vLLM's fixed seed, requests without their own would sound the same in every run.
        "seed": secrets.randbits(31),
        "skip_tokenizer_init": True,
        "generation_config": "vllm",
        "disable_log_stats": True,
        # Prompts share only their first few ids, and hashing every block of audio costs time.
        "enable_prefix_caching": False,
    }
    if plan:
        # Rounded up: the real cache may beat the estimate, and vLLM compiles again for each new max_num_seqs.
        streams = min(plan.wanted_streams, 1 << plan.streams.bit_length())
        arguments |= {"dtype": plan.dtype, "gpu_memory_utilization": plan.fraction, "max_num_seqs": streams}
        if plan.sets_cache_size:
            arguments["kv_cache_memory_bytes"] = plan.cache
        if plan.device.is_cpu:  # Compiling takes minutes there, and needs a C++ compiler.
            arguments["enforce_eager"] = True
    return arguments | options.passed_on
