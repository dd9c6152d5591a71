"""The reader of vendors' controls that are no tags: Cartesia's `<<b|ɛ|d>>`, and Deepgram's objects in braces."""

import re
from contextlib import nullcontext

from tts_server.text.clean.readings import DictatedReading, PendingReadings
from tts_server.text.phonetic_alphabets import from_phones, respelled, to_ipa
from tts_server.text.rules import TextRules
from tts_server.text.split.markup.cursor import Cursor, Resumable
from tts_server.text.split.pauses import PAUSE

_MAX_LENGTH = 500

PHONES_START = re.compile(r"<(?:<|\Z)")
_PHONES_SO_FAR = re.compile(r"<(?:<[^\s<>]*>?)?")
_PHONES = re.compile(r"<<([^\s<>]+)>>")
_BEFORE_A_SENTENCE = re.compile(r"(?:[.!?][\"”’)]?\s|\n)\s*\Z")

OBJECT_START = re.compile(r"\\{0,2}(?:\{|\Z)")
_OBJECT_SO_FAR = re.compile(r'\\{0,2}(?:\{(?:p[\w:. ]{0,20}\\{0,2}|\s*\\?(?:"(?:[wp][^{}\n]*)?)?))?')
_FIELD = r'\s*\\?"(?:word|pronounce)\\?"\s*:\s*\\?"[^"\\]*\\?"\s*'
_PRONUNCIATION = re.compile(rf"\\{{0,2}}\{{{_FIELD},{_FIELD}\\{{0,2}}\}}")
_VALUE = re.compile(r'"(?P<key>\w+)\\?"\s*:\s*\\?"(?P<value>[^"\\]*)')
_PAUSE = re.compile(r"\\{1,2}\{(pause:[^{}\\]*)\\{1,2}\}")


class InlineControlReader:
    """The reader of a word's phonemes in Cartesia's or Deepgram's form, and of Deepgram's pause."""

    def __init__(self, rules: TextRules, readings: PendingReadings) -> None:
        self._language = rules.base_language
        self._readings = readings

    def read_phones(self, cursor: Cursor) -> Resumable[None]:
        """Read from a `<`. This form names no word, so one is spelled for its sound."""
        with cursor.despite_flushes():
            so_far = yield from cursor.run(_PHONES_SO_FAR, _MAX_LENGTH)
        phones = _PHONES.fullmatch((yield from cursor.peek(len(so_far) + 1)))
        if phones and (ipa := from_phones(phones[1])):
            word = respelled(ipa, self._language)
            word = word.capitalize() if cursor.follows(_BEFORE_A_SENTENCE) else word
            self._say(cursor, len(phones[0]), DictatedReading(_at(cursor, phones.span()), word, ipa=ipa))

    def read_object(self, cursor: Cursor) -> Resumable[None]:
        """Read from a backslash or a brace. On their way through JSON, the backslashes are often doubled or lost."""
        is_escaped = (yield from cursor.peek(2)) == "\\{"
        with cursor.despite_flushes() if is_escaped else nullcontext():
            so_far = yield from cursor.run(_OBJECT_SO_FAR, _MAX_LENGTH)
        text = yield from cursor.peek(len(so_far) + 1)
        if (pause := _PAUSE.fullmatch(text)) and PAUSE.fullmatch(mark := f"[{pause[1]}]"):
            cursor.pass_on(mark.ljust(len(text)))
        elif _PRONUNCIATION.fullmatch(text):
            fields = {field["key"]: field for field in _VALUE.finditer(text)}
            if len(fields) == 2:
                word, ipa = fields["word"], to_ipa(fields["pronounce"]["value"], "ipa")
                self._say(cursor, len(text), DictatedReading(_at(cursor, word.span("value")), word["value"], ipa=ipa))

    def _say(self, cursor: Cursor, length: int, reading: DictatedReading) -> None:
        cursor.pass_on(self._readings.stand_in(reading, cursor.offset, length))


def _at(cursor: Cursor, span: tuple[int, int]) -> tuple[int, int]:
    return cursor.offset + span[0], cursor.offset + span[1]
