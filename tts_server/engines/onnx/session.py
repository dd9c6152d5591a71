"""ONNX Runtime's sessions, as the engines open and call them."""

import os
from typing import Any

from numpy.typing import NDArray


def open_session(network: bytes, *, keeps_memory: bool = False) -> Any:
    """With `keeps_memory`, the memory of the longest call is kept for ever, and used again."""
    # Its telemetry starts threads on import, and a forked child hangs or aborts at exit when it waits for them.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.enable_cpu_mem_arena = keeps_memory
    options.enable_mem_pattern = False  # It keeps a plan for each length of input, and lengths rarely repeat.
    # Spinning would take a core from the event loop.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])


class StoppableSession:
    """A wrapper of a session for one segment, which can end a call that nobody waits for."""

    def __init__(self, session: Any) -> None:
        import onnxruntime

        self._session = session
        self._options = onnxruntime.RunOptions()
        self._options.log_severity_level = 4  # It would log each stop as an error. Real ones are raised.

    def run(self, outputs: object, inputs: dict[str, NDArray[Any]]) -> Any:
        return self._session.run(outputs, inputs, self._options)

    def stop(self) -> None:
        self._options.terminate = True
