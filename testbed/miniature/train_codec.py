"""Fit a small SNAC decoder so that arbitrary codes play the sentences, as spoken by Piper.

Needs torch, snac, scipy, piper-tts, transformers. Writes frames.json and codec/.
"""

import json
import sys

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from piper import PiperVoice
from scipy.signal import resample_poly
from snac import SNAC
from transformers.audio_utils import mel_filter_bank

from testbed.miniature.layout import CODEBOOK_SIZE, FRAME_SAMPLES, HERE, SAMPLE_RATE, SENTENCES, SLOTS_OF_LEVEL

CONFIG = {
    "sampling_rate": SAMPLE_RATE, "encoder_dim": 2, "encoder_rates": [2, 4, 8, 8], "latent_dim": 96,
    "decoder_dim": 192, "decoder_rates": [8, 8, 4, 2], "attn_window_size": None,
    "codebook_size": CODEBOOK_SIZE, "codebook_dim": 32, "vq_strides": [4, 2, 1], "noise": True, "depthwise": True,
}  # fmt: skip
PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
CROP_FRAMES, BATCH = 8, 4


def record() -> list[torch.Tensor]:
    """Speak each sentence. The last opens with half a second of silence, as Orpheus often does."""
    hf_hub_download("rhasspy/piper-voices", PIPER_VOICE + ".json")
    voice = PiperVoice.load(hf_hub_download("rhasspy/piper-voices", PIPER_VOICE))
    takes = []
    for text in SENTENCES:
        wave = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text)])
        wave = 0.7 * resample_poly(wave, SAMPLE_RATE, voice.config.sample_rate)
        lead = SAMPLE_RATE // 2 if text == SENTENCES[-1] else 0
        wave = np.pad(wave, (lead, -(lead + len(wave)) % FRAME_SAMPLES + FRAME_SAMPLES))
        takes.append(torch.tensor(wave, dtype=torch.float32))
    return takes


def deal_codes(count: int) -> torch.Tensor:
    """Give every slot of every frame a code of its own, with the extremes 0 and 4095 in the first sentence."""
    frames = torch.zeros(count, 7, dtype=torch.long)
    for slots in SLOTS_OF_LEVEL:
        frames[:, slots] = 1 + torch.randperm(CODEBOOK_SIZE - 2)[: count * len(slots)].view(count, -1)
    frames[4, 1], frames[6, 6] = 0, CODEBOOK_SIZE - 1
    return frames


def log_mel(wave: torch.Tensor, size: int, bank: torch.Tensor) -> torch.Tensor:
    spectrum = torch.stft(wave, size, size // 4, window=torch.hann_window(size), return_complex=True)
    return (bank @ spectrum.abs() + 1e-2).log()


def main(steps: int) -> None:
    torch.manual_seed(0)
    takes = record()
    lengths = [len(take) // FRAME_SAMPLES for take in takes]
    frames, target = deal_codes(sum(lengths)), torch.cat(takes).view(-1, FRAME_SAMPLES)
    by_sentence = {text: part.tolist() for text, part in zip(SENTENCES, frames.split(lengths), strict=True)}
    (HERE / "frames.json").write_text(json.dumps(by_sentence, separators=(",", ":")) + "\n")

    codec = SNAC(**CONFIG)
    banks = {
        size: torch.tensor(
            mel_filter_bank(size // 2 + 1, bands, 0, SAMPLE_RATE / 2, SAMPLE_RATE).T, dtype=torch.float32
        )
        for size, bands in ((256, 20), (512, 40), (1024, 80))
    }
    books = [level.codebook.weight for level in codec.quantizer.quantizers]
    rest = [p for name, p in codec.named_parameters() if "codebook" not in name]
    for book in books:
        book.data *= 0.1
    optimizer = torch.optim.Adam([{"params": books}, {"params": rest}], betas=(0.8, 0.99))
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, [3e-2, 2e-3], total_steps=steps, pct_start=0.05, cycle_momentum=False
    )
    for step in range(steps):
        rows = (torch.randint(len(frames), (BATCH, 1)) + torch.arange(CROP_FRAMES)) % len(frames)
        heard = codec.decode([frames[rows][..., slots].flatten(1) for slots in SLOTS_OF_LEVEL])[:, 0]
        wanted = target[rows].flatten(1)
        loss = sum((log_mel(heard, *bank) - log_mel(wanted, *bank)).abs().mean() for bank in banks.items())
        loss = loss + 10 * (heard - wanted).abs().mean()
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(codec.parameters(), 5.0)
        optimizer.step()
        schedule.step()
        if step % 100 == 0:
            print(step, round(loss.item(), 3), flush=True)

    (HERE / "codec").mkdir(exist_ok=True)
    (HERE / "codec/config.json").write_text(json.dumps(CONFIG) + "\n")
    torch.save({name: value.half() for name, value in codec.state_dict().items()}, HERE / "codec/pytorch_model.bin")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 3000)
