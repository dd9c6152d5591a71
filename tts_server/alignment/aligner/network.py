"""The CTC model in torch. This is the only module of the package that imports torch."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModelForCTC
from transformers.utils import logging as transformers_logging

from tts_server.alignment.aligner.checkpoint import ADVICE, Checkpoint
from tts_server.audio.pcm import SAMPLE_RATE, Samples, duration_of
from tts_server.audio.resample import resample
from tts_server.codec.hardware import CpuThreadTuner, fast_reduced_type, find_device, to_host
from tts_server.errors import InvalidSettings, ModelUnavailable

# A batch seldom holds more than one take, and its empty rows cost as much as full ones.
GPU_BATCH_SECONDS = 16.0
_MARGIN_SECONDS = 0.1
_ONLY_FOR_TRAINING = "masked_spec_embed"


class CtcNetwork:
    """A loaded CTC model, which only the thread that made it may use.

    Both padding and the size of a batch change a model's output. So a clip's own length decides the shape of its
    batch, and rows that have no clip stay empty: nothing then depends on which clips share a batch.
    """

    def __init__(self, checkpoint: Checkpoint, device: str, batch_seconds: float | None = None) -> None:
        self._checkpoint = checkpoint
        self._device = _find_device(device)
        # A CPU gains nothing from a batch: one clip's frames already fill its matrix products.
        on_cpu = self._device.type == "cpu"
        self._batch_seconds = (0.0 if on_cpu else GPU_BATCH_SECONDS) if batch_seconds is None else batch_seconds
        self._step_seconds = 2.0 if self._batch_seconds else 0.25
        self._type = fast_reduced_type(self._device) or torch.float32
        CpuThreadTuner()  # Left alone, it keeps this thread to one core. Live streams need the others.
        try:
            if not on_cpu:  # On the default stream, the codec's steps would queue behind a batch.
                torch.cuda.set_stream(torch.cuda.Stream(self._device))  # type: ignore[no-untyped-call]
            with _quietly():
                model, report = AutoModelForCTC.from_pretrained(
                    checkpoint.folder, dtype=self._type, trust_remote_code=False, output_loading_info=True
                )
            self._model = model.to(self._device).eval()
            self.logits([np.zeros(SAMPLE_RATE, np.float32)])
        except Exception as error:  # Neither torch's errors nor those of its file formats share a narrower base.
            cause = str(error).strip().partition("\n")[0]
            raise ModelUnavailable(
                f"Cannot load the aligner in {checkpoint.folder} on {self._device}: {cause} "
                "Check its files and the free memory, or set aligner to off."
            ) from error
        if missing := sorted(name for name in report["missing_keys"] if not name.endswith(_ONLY_FOR_TRAINING)):
            raise ModelUnavailable(f"The aligner in {checkpoint.folder} has no weights for {missing[0]}. {ADVICE}")

    def shape_for(self, samples: Samples) -> tuple[int, int]:
        """The rows and samples of the batch that this clip goes in."""
        seconds = math.ceil((duration_of(samples) + _MARGIN_SECONDS) / self._step_seconds) * self._step_seconds
        return max(1, int(self._batch_seconds / seconds)), round(seconds * self._checkpoint.sample_rate)

    def logits(self, clips: Sequence[Samples]) -> list[NDArray[np.float32]]:
        """For each clip, a row for each frame. The clips must have one shape, and no more than fill it."""
        batch = np.zeros(self.shape_for(clips[0]), np.float32)
        lengths = []
        for row, clip in zip(batch, clips, strict=False):
            audio = resample(np.nan_to_num(clip).clip(-1, 1), SAMPLE_RATE, self._checkpoint.sample_rate)
            if self._checkpoint.normalizes:
                audio = (audio - audio.mean()) / np.sqrt(audio.var() + 1e-7)
            row[: len(audio)] = audio
            lengths.append(math.ceil((len(audio) + 1) / self._checkpoint.frame_samples))
        with torch.inference_mode():
            output = self._model(torch.from_numpy(batch).to(self._device, self._type)).logits
        logits = to_host(output[: len(clips)].float()).numpy()
        if not np.isfinite(logits).all():
            raise FloatingPointError("The model's arithmetic overflowed.")
        return [rows[:length] for rows, length in zip(logits, lengths, strict=True)]


@contextmanager
def _quietly() -> Iterator[None]:
    """transformers would advise training the model, because it lacks a weight that only training uses."""
    verbosity = transformers_logging.get_verbosity()
    transformers_logging.set_verbosity(logging.ERROR)
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)


def _find_device(name: str) -> torch.device:
    try:
        return find_device(name)
    except InvalidSettings:
        raise InvalidSettings(f"The aligner is to run on {name}, which torch does not see. Use cpu or auto.") from None
