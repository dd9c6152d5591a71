"""Measure the table of spectra in `tts_server/alignment/fitting.py`."""

import numpy as np

from benchmarks.listening.timers import envelope_of
from tts_server.alignment.envelope import WINDOW_SECONDS, vowel_level
from tts_server.alignment.estimate import phone_times
from tts_server.alignment.fitting import spectra_of
from tts_server.alignment.phonetics import PhoneClass, phones_of
from tts_server.text import find_words

TOLERANCE_SECONDS = 0.08


def measured(clips):
    """For each kind of phone, the means and the standard deviations of the windows that the estimate gives it.

    Only the words that the estimate times as the judge does are counted. After a change to the kinds, put the result in
    the table and measure again, until it settles.
    """
    windows = {kind: [] for kind in PhoneClass if kind is not PhoneClass.TAG}
    for clip in clips:
        envelope = envelope_of(clip.samples)
        spectra = spectra_of(envelope.levels(), envelope.band_levels(), vowel_level(envelope.levels()))
        words = [phones_of(word[0]) for word in find_words(clip.spoken)]
        all_spans = np.split(phone_times(clip.spoken, envelope), np.cumsum(list(map(len, words)))[:-1])
        for phones, spans, judged in zip(words, all_spans, clip.times, strict=True):
            if np.abs(spans[[0, -1], [0, 1]] - judged).max() < TOLERANCE_SECONDS:
                for phone, (start, end) in zip(phones, np.round(spans / WINDOW_SECONDS).astype(int), strict=True):
                    for kind in {phone.kind, PhoneClass.UNKNOWN} & windows.keys():
                        windows[kind] += list(spectra[start:end])
    return {kind: (_rounded(np.mean(rows, axis=0)), _rounded(np.std(rows, axis=0))) for kind, rows in windows.items()}


def _rounded(values):
    return tuple(round(float(value)) for value in values)
