import numpy as np
import torch

from tts_server.codec.noise import noise_at


def noise(seed, stage, first=0):
    return noise_at(torch.tensor(seed), torch.tensor(stage), torch.arange(first, first + 50_000)).numpy()


def test_noise_is_standard_normal():
    values = noise(0, 0)
    assert abs(values.mean()) < 0.02
    assert abs(values.std() - 1) < 0.02
    assert abs((values**4).mean() - 3) < 0.15


def test_neighbouring_seeds_stages_and_places_are_unrelated():
    series = [noise(0, 0), noise(1, 0), noise(2**32, 0), noise(2**63 - 1, 0), noise(0, 1), noise(0, 0, first=1)]
    assert np.abs(np.corrcoef(series) - np.eye(len(series))).max() < 0.02
