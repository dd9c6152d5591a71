"""What a token model does wrong, spliced into good speech at the judge's word boundaries."""

import numpy as np

from tts_server.audio.pcm import SAMPLE_RATE, silence

FADE = SAMPLE_RATE // 200
MIN_WORDS = 5


def two_words_skipped(clip, other, random):
    return _skip(clip, 2, random)


def more_words_skipped(clip, other, random):
    return _skip(clip, _several(clip, random), random)


def two_words_repeated(clip, other, random):
    return _repeat(clip, 2, random)


def more_words_repeated(clip, other, random):
    return _repeat(clip, _several(clip, random), random)


def early_stop(clip, other, random):
    """At least the last two words are lost."""
    return _join(clip.samples[: _edges(clip)[random.integers(1, len(clip.times) - 1)]], silence(0.2))


def other_speech(clip, other, random):
    return other.samples


def other_ending(clip, other, random):
    """The second half is that of another sentence."""
    middle, other_middle = (_edges(each)[len(each.times) // 2] for each in (clip, other))
    return _join(clip.samples[:middle], other.samples[other_middle:])


def loop(clip, other, random):
    """A word comes again and again for four seconds."""
    start, end = _stretch(clip, 1, random)
    return _join(
        clip.samples[:end], *[clip.samples[start:end]] * (4 * SAMPLE_RATE // (end - start)), clip.samples[end:]
    )


def long_silence(clip, other, random):
    """Between two words. A silence after the last is no fault."""
    place = random.choice(_edges(clip)[1:-1])
    return _join(clip.samples[:place], silence(4), clip.samples[place:])


OF_WORDS = (
    two_words_skipped,
    more_words_skipped,
    two_words_repeated,
    more_words_repeated,
    early_stop,
    other_speech,
    other_ending,
)
OF_SOUND = (loop, long_silence)


def _several(clip, random):
    return int(random.integers(3, min(6, len(clip.times) - 1) + 1))


def _skip(clip, count, random):
    start, end = _stretch(clip, count, random)
    return _join(clip.samples[:start], clip.samples[end:])


def _repeat(clip, count, random):
    start, end = _stretch(clip, count, random)
    return _join(clip.samples[:end], clip.samples[start:])


def _stretch(clip, count, random):
    first = random.integers(len(clip.times) - count + 1)
    return _edges(clip)[[first, first + count]]


def _edges(clip):
    """The samples between the words."""
    middles = (clip.times[:-1, 1] + clip.times[1:, 0]) / 2
    return np.r_[0, np.round(middles * SAMPLE_RATE).astype(int), len(clip.samples)]


def _join(*pieces):
    """Without clicks, which would give a splice away."""
    return np.concatenate([piece * _fades(len(piece)) for piece in pieces], dtype=np.float32)


def _fades(length):
    places = np.arange(length)
    return np.minimum(1, np.minimum(places, places[::-1]) / FADE)
