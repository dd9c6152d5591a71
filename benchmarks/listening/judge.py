"""When each word starts according to PocketSphinx, which shares nothing with what is measured.

It is a forced aligner of the classic kind: hidden Markov models of phones, a pronouncing dictionary, 10 ms frames.
"""

import functools
import re

import numpy as np

from tts_server.alignment.phonetics import is_tag
from tts_server.audio.pcm import SAMPLE_RATE, to_pcm16
from tts_server.audio.resample import resample
from tts_server.text import find_words

RATE = 16_000
FRAME_SECONDS = 0.01
MARGIN_SECONDS = 0.2
# Its phone for any sound of a voice, which stands for a tag.
VOCAL_NOISE = "+SPN+"
# From eSpeak's IPA to its own phones, for the words that its dictionary lacks.
_PHONES = (
    "aɪ=AY aʊ=AW eɪ=EY oʊ=OW ɔɪ=OY tʃ=CH dʒ=JH ɑ=AA æ=AE a=AE ʌ=AH ə=AH ɐ=AH ɔ=AO o=AO ɛ=EH e=EH ɜ=ER ɚ=ER ɪ=IH "
    "ᵻ=IH i=IY ʊ=UH u=UW b=B d=D ð=DH f=F ɡ=G h=HH k=K l=L m=M n=N ŋ=NG p=P ɹ=R r=R s=S ʃ=SH t=T ɾ=T ʔ=T θ=TH "
    "v=V w=W j=Y z=Z ʒ=ZH"
)
PHONES = dict(entry.split("=") for entry in _PHONES.split())


@functools.cache
def _decoder():
    from pocketsphinx import Decoder

    # Expressive speech pauses and breathes far more often than the defaults expect.
    wide = dict.fromkeys(("beam", "wbeam", "pbeam"), 1e-120)
    return Decoder(samprate=RATE, lm=None, bestpath=False, loglevel="FATAL", silprob=0.1, fillprob=1e-3, **wide)


def judged_times(spoken, samples):
    """A row for each word or tag: its start and its end. No rows if the words are not found."""
    decoder = _decoder()
    parts = [list(map(_learnt, _entries(word[0]))) for word in find_words(spoken)]
    entries = [entry for part in parts for entry in part]
    # Its models have never met digital silence, nor speech that starts on the first sample.
    audio = np.pad(resample(samples, SAMPLE_RATE, RATE), round(MARGIN_SECONDS * RATE))
    audio += np.random.default_rng(0).normal(0, 3e-4, len(audio)).astype(np.float32)
    decoder.reinit_feat()
    decoder.set_align_text(" ".join(entries))
    decoder.start_utt()
    decoder.process_raw(to_pcm16(audio), full_utt=True)
    decoder.end_utt()
    found = [each for each in decoder.seg() or () if each.word[0] not in "<[("]
    if len(found) != len(entries):
        return np.zeros((0, 2))
    ends = np.cumsum([len(part) for part in parts])
    frames = [
        (found[end - len(part)].start_frame, found[end - 1].end_frame + 1)
        for part, end in zip(parts, ends, strict=True)
    ]
    return np.clip(np.array(frames) * FRAME_SECONDS - MARGIN_SECONDS, 0, len(samples) / SAMPLE_RATE)


def _entries(word):
    if is_tag(word):
        return ["_tag"]
    if word.isalpha() and word.isupper() and len(word) > 1:
        return [f"{letter}." for letter in word.lower()]
    return re.split("-", word.lower().replace("’", "'"))


def _learnt(entry):
    """The same entry, once the dictionary has it."""
    if not _decoder().lookup_word(entry):
        _decoder().add_word(entry, " ".join(_phones(entry)), True)
    return entry


def _phones(entry):
    from piper.phonemize_espeak import EspeakPhonemizer

    if entry == "_tag":
        return [VOCAL_NOISE]
    if re.fullmatch("h?m+", entry):  # eSpeak would spell a hum.
        return ["M"]
    ipa = "".join(sound for sentence in EspeakPhonemizer().phonemize("en-us", entry) for sound in sentence)
    return [PHONES[sound] for sound in re.findall("|".join(PHONES), ipa)] or [VOCAL_NOISE]
