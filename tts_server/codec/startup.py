"""Chooses how the decoder runs."""

from pathlib import Path

import torch

from tts_server.codec.checkpoint import read_weights
from tts_server.codec.kernels import Backend
from tts_server.codec.stepper import Stepper


def prepare(folder: Path, device: str, precision: str, compile: bool | None, rows: int) -> Stepper:
    return Stepper(read_weights(folder), Backend(torch.device("cpu")), rows)
