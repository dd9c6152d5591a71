"""Read a safetensors file's header."""

from pathlib import Path

from tts_server.errors import ModelUnavailable


def tensor_sizes(file: Path) -> dict[str, list[int]]:
    """Raises for a damaged file. vLLM would take its first bytes for a size, and run out of memory."""
    from safetensors import SafetensorError, safe_open  # It comes with vLLM.

    try:
        with safe_open(file, "numpy") as tensors:
            names = tensors.keys()
            return {name: tensors.get_slice(name).get_shape() for name in names}
    except (SafetensorError, OSError) as error:
        raise ModelUnavailable(
            f"The weights file {file} is damaged or incomplete ({error}). Delete it and download it again."
        ) from None
