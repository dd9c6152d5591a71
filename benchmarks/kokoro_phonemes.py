"""How far our phonemes for Kokoro agree with those of misaki, its makers' front end.

python -m benchmarks.kokoro_phonemes PYTHON

PYTHON is that of another environment, with misaki, num2words, spacy, en_core_web_sm, phonemizer-fork and
espeakng-loader. Both get the same spelled-out sentences, and punctuation does not count.
"""

import argparse
import json
import re
import subprocess
from pathlib import Path

from tts_server.engines.kokoro.phonemes import ACCENTS
from tts_server.text import Segment, TextRules, split_text
from tts_server.utils.edits import line_up

HERE = Path(__file__).parent
MISAKI = """
import json, sys
from misaki import en, espeak
found = {}
for language, texts in json.load(sys.stdin).items():
    if language.startswith("en"):
        british = language == "en-GB"
        read = en.G2P(british=british, fallback=espeak.EspeakFallback(british))
    else:
        read = espeak.EspeakG2P({"fr": "fr-fr"}.get(language, language.lower()))
    found[language] = [read(text)[0] for text in texts]
print(json.dumps(found))
"""


def sentences_in(language):
    if language.startswith("en"):
        lines = (HERE / "listening/sentences.txt").read_text().splitlines()
    else:
        rows = (line.partition(" ") for line in (HERE / "kokoro_sentences.txt").read_text().splitlines())
        lines = [text for code, _, text in rows if code == language]
    items = (item for line in lines for item in split_text(line, TextRules(language)))
    return [item.spoken for item in items if isinstance(item, Segment)]


def agreement(ours, theirs, units):
    """One less the edits that it takes to get misaki's units from ours, as a share of misaki's."""
    edits = total = 0
    for pair in zip(ours, theirs, strict=True):
        one, other = (units(re.sub(r"[^\w\u0303 ]", "", phonemes).split()) for phonemes in pair)
        edits += sum(a is None or b is None or one[a] != other[b] for a, b in line_up(one, other))
        total += len(other)
    return 1 - edits / total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    texts = {language: sentences_in(language) for language in ACCENTS}
    answer = subprocess.check_output([parser.parse_args().python, "-c", MISAKI], input=json.dumps(texts), text=True)
    print("Language  Sentences  Symbols  Without stress  Whole words")
    for language, theirs in json.loads(answer).items():
        ours = [ACCENTS[language].read(text) for text in texts[language]]
        ways = (" ".join, lambda words: re.sub("[ˈˌ]", "", " ".join(words)), list)
        symbols, unstressed, words = (agreement(ours, theirs, units) for units in ways)
        print(f"{language:9} {len(ours):9} {symbols:8.1%} {unstressed:15.1%} {words:12.1%}")


if __name__ == "__main__":
    main()
