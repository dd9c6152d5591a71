"""The test of whether a sentence talks about a tag or a mark, as in `Use <b> for bold`, which makes it a word.

The cue words are mostly English. In any language, a tag is a word if it stands free in a sentence and is never closed.
"""

import re
from collections import deque
from contextlib import nullcontext
from enum import IntEnum

from tts_server.text import html_elements
from tts_server.text.clean.stand_ins import literal
from tts_server.text.patterns import HAN, HANGUL, KANA, words
from tts_server.text.split.markup.cursor import Cursor, Resumable
from tts_server.text.split.markup.html_tag import TAG, HtmlTag
from tts_server.text.split.markup.ssml import TAG_NAMES

_MAX_WORD_LENGTH = 20
_MAX_ELEMENT_LENGTH = 2000
_MAX_REMEMBERED = 32

_OPENING_MARKS = "(\"'“‘«„*"
_WORD_BEFORE = re.compile(r"(?:(?P<word>[^\W_]+)(?P<mark>[,:]?)|\w(?P<tag>>),?)[ \n]\Z")
_WORD_AFTER = re.compile(r"(?:[ \n][\w(]*)?")
_PUNCTUATION = re.compile(r"[.,;:?!…)>\"'”’»“*](?:\W|\Z)|['’]s|/<")
_QUOTED = re.compile(r"[\"'“‘«„][\"'”’»“]|\(\)|\*\*")
_SENTENCE_END = r"[.!?](?=\s)|"
_BLANK_LINE = r"\n[ \t\r]{0,20}\n"
_NO_CONTENT = re.compile(r" ?(?:\.\.\.|…)? ?|, ")
_LAST_WORD = re.compile(r"(\w+) \Z")

_AFTER_AN_ARTICLE = re.compile(r"\b(?:[Tt]he|[Aa]n?) \Z")
_AFTER_A_BULLET = re.compile(r"\n *[-*•] \Z")
_UNSPACED_LETTER = re.compile(f"[{HAN}{KANA}{HANGUL}]")
NAME_OF_A_TYPE = re.compile(r"\b[A-Z]\w*\Z")
_LINE_BREAKS = words("br hr wbr")
_NEED_NO_CLOSER = words("p li td th tr dd dt option")

_ARTICLES = words("the a an your each every any another no opening closing empty stray")
_WRITING = words(
    """use uses using used add adds adding write writes writing wrote type types typing put puts insert inserts
    include includes emit emits emitted output outputs print prints omit remove replace avoid prefer forget forgot
    called named tag tags token tokens element elements marker"""
)
_LINKS = words("and or with by as like between than versus vs is are of from into inside within without via in to")
_CUES = _ARTICLES | _WRITING | _LINKS
_GLUED_NOUN = re.compile("-(?:[Tt]ag|[Ee]le)|标签|標籤|标记|元素|태그|タグ")
_UNSPACED_VERB = "用"
_NOUNS = words("tag tags element elements block blocks token tokens marker markers delimiter delimiters placeholder")
_VERBS = words(
    """adds begins breaks closes contains creates defines denotes displays draws embeds ends forces holds indicates
    inserts introduces loads makes marks means opens produces renders represents separates signals specifies stands
    starts tells wraps allows causes helps hides keeps lets shows triggers works
    kennzeichnet leitet markiert öffnet umschließt délimite introduit marque ouvre sert abre delimita marca apre"""
)
# Reasoning may open with one of these too, as in "es ist so", so they need one of the words below after them.
_FOREIGN_AUXILIARIES = words("ist wird est es se è viene")
_FOREIGN_DEFINITION = re.compile(
    r"(?i)\b(?:tag|token|element|markierung|verwendet|benutzt|balise|jeton|marqueur|utilisée?|etiqueta|marcador|usa"
    r"|utiliza|marcatore|usato)\b"
)
_NEXT_WORDS = re.compile(r"(?: [\w'’-]*){0,3}")
_AUXILIARIES = words("is isn has does doesn goes gives was can cannot must should will")
_PRONOUNS = words("I you we he she it they this that there")
_OPENS_A_CLAUSE = words("that because but while whereas since if when so what how why")
_JOINS = words("and or versus vs")
_GOES_ON = _JOINS | words(
    """after always around as at before between for from here if in inside instead into on only rather then there to
    too when whenever where which with"""
)

_CHOOSING = words(
    """press presses pressed pressing click clicks clicked clicking tap taps tapped tapping hit hits select selects
    choose push can could may must cannot"""
)
_CONTROLS = words("button buttons key icon option command control mark marks symbol feature")
_AFTER_A_CHOICE = re.compile(r"\](?:,? (?:or|and)|,| ?/) ?\Z")
_BEFORE_A_CHOICE = re.compile(r"(?:,? (?:or|and)|,| ?/) ?\[(?!pause)")
_CHOICE_SO_FAR = re.compile(r",? ?(?:/|or?|a(?:nd?)?)? ?(?:\[\w*)?")


class Mention(IntEnum):
    """How surely the words beside a tag show that it is talked about."""

    NONE = 0
    FAINT = 1
    """It stands free after a word."""
    CUED = 2
    """That word asks for a noun, but a new sentence may start after the tag."""
    POSSIBLE = 3
    """The sentence goes on after it."""
    LIKELY = 4
    """A sentence about a tag has such words around it."""
    INSTRUCTED = 5
    """The reader is told to write it: `Add <meta charset="utf-8"> to the head`."""
    NAMED = 6
    """It is called a tag."""


class TagMentions:
    """The judge of one text's HTML and SSML tags. It remembers the latest openers, which tell what a closer is."""

    def __init__(self) -> None:
        self._open: deque[str] = deque(maxlen=_MAX_REMEMBERED)
        self._mentioned: deque[str] = deque(maxlen=_MAX_REMEMBERED)

    def is_talked_about(self, cursor: Cursor, text: str, tag: HtmlTag | None) -> Resumable[bool]:
        """`text` is at the cursor, and `tag` is what it parses as."""
        if tag is None:
            name = text[1:-1].lower() if TAG.fullmatch(text) else ""
            if name not in TAG_NAMES:  # It may be an emotion tag, which is a word only in `the <laugh> tag`.
                is_candidate = bool(name) and cursor.follows(_AFTER_AN_ARTICLE)
                return is_candidate and (yield from weigh_mention(cursor, len(text))) is Mention.NAMED
            tag = HtmlTag(text, name, is_closing=False, is_empty=False, attributes={})
        if not tag.is_closing:
            is_mentioned = yield from self._is_opener_a_word(cursor, tag)
            if not tag.is_empty:
                (self._mentioned if is_mentioned else self._open).append(tag.name)
            return is_mentioned
        if tag.name in self._open:
            self._open.remove(tag.name)
            return False
        mention = yield from weigh_mention(cursor, len(text))
        if tag.name in self._mentioned:
            self._mentioned.remove(tag.name)
            return is_closer_a_word(cursor, mention)
        return mention >= Mention.LIKELY

    def _is_opener_a_word(self, cursor: Cursor, tag: HtmlTag) -> Resumable[bool]:
        length, hides = len(tag.text), tag.name in html_elements.HIDING
        if cursor.before[-1].isalnum() and cursor.before[-1].isascii():
            return _may_be_a_type(cursor, tag) and not (yield from cursor.peek(1, start=length)).isalnum()
        with cursor.despite_flushes() if hides else nullcontext():
            mention = yield from weigh_mention(cursor, length)
        if tag.attributes:
            needed = Mention.INSTRUCTED
        elif tag.name in _LINE_BREAKS or (tag.name in _NEED_NO_CLOSER and tag.name in self._open):
            needed = Mention.LIKELY
        else:
            needed = Mention.POSSIBLE if tag.name in _NEED_NO_CLOSER else Mention.FAINT
            if mention and tag.name in html_elements.ALSO_PLACEHOLDERS:
                mention = max(mention, Mention.LIKELY)
        if mention < needed or tag.is_empty:
            return mention >= needed
        return (yield from is_word(cursor, length, rf"</{tag.name}\s{{0,9}}>", mention, hides=hides))


def _may_be_a_type(cursor: Cursor, tag: HtmlTag) -> bool:
    """As in `List<Label>` and `Array<object>`."""
    name = tag.text[1:-1]
    if name in html_elements.ALSO_PLACEHOLDERS:
        return cursor.follows(NAME_OF_A_TYPE)
    return name.isalpha() and name.istitle() and tag.name not in _LINE_BREAKS


def weigh_mention(cursor: Cursor, length: int) -> Resumable[Mention]:
    """Judge the tag of this length at the cursor by its neighbours."""
    lead = cursor.before[-2 * _MAX_WORD_LENGTH :].rstrip(_OPENING_MARKS)
    stands_free = lead[-1:].isspace()
    if not (stands_free or _UNSPACED_LETTER.match(lead[-1:])):
        return Mention.NONE
    with cursor.despite_flushes():  # A flush after a tag says nothing about it.
        first = yield from cursor.peek(1, start=length)
    may_be_a_noun = first == "-" or not first.isascii()
    if may_be_a_noun and _GLUED_NOUN.match((yield from cursor.peek(4 if first == "-" else 2, start=length))):
        return Mention.NAMED
    if not stands_free:
        return Mention.LIKELY if lead.endswith(_UNSPACED_VERB) else Mention.NONE
    after, mark = "", ""
    if first in (" ", "\n"):
        if (word := (yield from _word_after(cursor, length))) is None:
            return Mention.NONE
        after = word
    elif first.strip():
        mark = first if first.isalnum() else (yield from cursor.peek(2, start=length))
        if not _PUNCTUATION.match(mark) and not (mark == "</" and _word_before(lead) in _CUES):
            return Mention.NONE
    if after in _NOUNS or _GLUED_NOUN.match(after):
        return Mention.NAMED
    if after in _VERBS or _QUOTED.match(cursor.before[-1] + mark):
        return Mention.LIKELY
    if before := _WORD_BEFORE.search(lead):
        mention = _weigh_in_sentence(before, after, is_before_punctuation=bool(mark))
        if not lead.endswith("\n"):
            return mention
        # A line may have been wrapped there, but real tags open lines too.
        return Mention.NONE if not (after or mark) else mention if mention >= Mention.LIKELY else Mention.FAINT
    if after in _AUXILIARIES:
        return Mention.LIKELY
    is_listed = after in _JOINS or mark[:1] in (",", ":") or _AFTER_A_BULLET.search(lead)
    return Mention.POSSIBLE if is_listed else Mention.NONE


def _word_after(cursor: Cursor, start: int) -> Resumable[str | None]:
    """The word after the blank there. None if data or another tag follows, or a question such as "is it so?"."""
    word = (yield from cursor.run(_WORD_AFTER, start + _MAX_WORD_LENGTH, start=start)).strip()
    start += 1 + len(word)
    if word in _AUXILIARIES:
        subject = yield from cursor.run(_WORD_AFTER, start + _MAX_WORD_LENGTH, start=start)
        return None if subject.strip() in _PRONOUNS else word
    if word in _FOREIGN_AUXILIARIES:
        following = yield from cursor.run(_NEXT_WORDS, start + 3 * _MAX_WORD_LENGTH, start=start)
        return "is" if _FOREIGN_DEFINITION.search(following) else word
    return None if not word and (yield from cursor.peek(1, start=start)) in ("{", "[", "<") else word


def _word_before(lead: str) -> str:
    """The last word in lower case, unless punctuation parts it from the tag."""
    before = _WORD_BEFORE.search(lead)
    return (before["word"] or "").lower() if before and not before["mark"] else ""


def _weigh_in_sentence(before: re.Match[str], after: str, *, is_before_punctuation: bool) -> Mention:
    word = _word_before(before[0])
    is_plain_word = after.isalpha() and after.islower()  # Not the start of a sentence, nor a function's name.
    if word in _WRITING and after in _GOES_ON:
        return Mention.INSTRUCTED
    is_cued = bool(before["tag"]) or word in _CUES
    if is_cued and (is_before_punctuation or after in _GOES_ON or after in _AUXILIARIES or after == "are"):
        return Mention.LIKELY
    if word in _WRITING and (is_plain_word or not after):
        return Mention.LIKELY
    if after in _AUXILIARIES and (before["mark"] or word in _OPENS_A_CLAUSE):
        return Mention.LIKELY
    if is_plain_word or is_before_punctuation or (is_cued and not after):
        return Mention.POSSIBLE
    return Mention.CUED if is_cued and after.isalnum() else Mention.FAINT


def is_word(cursor: Cursor, length: int, closer: str, mention: Mention, *, hides: bool) -> Resumable[bool]:
    """Whether an opening tag is a word after all that follows it: no `closer` is near, or that is talked about too.

    An element that `hides` its content is waited for through a flush, unless it is likely to be a word.
    """
    if mention in (Mention.NONE, Mention.NAMED):
        return mention is Mention.NAMED
    if mention is Mention.FAINT:  # At the end of the text there is nothing for it to open.
        return not (yield from cursor.peek(1, start=length))
    is_likely = mention >= Mention.LIKELY
    pattern = re.compile(f"{_SENTENCE_END * is_likely}{_BLANK_LINE}|{closer}", re.IGNORECASE)
    with cursor.despite_flushes() if hides and not is_likely else nullcontext():
        found = yield from cursor.find(pattern, length + _MAX_ELEMENT_LENGTH, start=length)
    element = yield from cursor.peek(found[1] if found else 0)
    if found is None or not element.endswith((">", "]")):
        return True
    content = element[length : found[0]]
    is_stressed = not is_likely and len(content.split()) == 1 and content.strip() not in _JOINS  # `It <b> is </b> so`
    return talks_about_closer(content) and not is_stressed


def talks_about_closer(content: str) -> bool:
    """Whether the text between two marks leads up to the second, as "and end with" does, or only stands for content."""
    last = _LAST_WORD.search(content[-_MAX_WORD_LENGTH:])
    return (last is not None and last[1].lower() in _CUES) or _NO_CONTENT.fullmatch(content) is not None


def is_closer_a_word(cursor: Cursor, mention: Mention) -> bool:
    """For a closing tag whose opener was a word. It need not stand free, as in `<b></b>` and `<b>...</b>`."""
    return mention > Mention.NONE or cursor.before.endswith((">", "..", "…"))


def read_pause_mark(cursor: Cursor, mark: str) -> Resumable[None]:
    """Leave a match of `PAUSE` for the sentence finder, unless it is a word."""
    if mark.strip("[]<>/ ").isalpha() and (yield from _is_pause_a_word(cursor, len(mark))):
        pass_on_as_word(cursor, mark)


def _is_pause_a_word(cursor: Cursor, length: int) -> Resumable[bool]:
    """Whether a pause mark without a time is a word, as in `Press [pause]` or `[pause] or [cancel]`.

    A real pause also stands free in its sentence, so that alone says nothing.
    """
    if (yield from cursor.peek(1, start=length)) in ("(", "["):  # It may be a link's text.
        return False
    word = _word_before(cursor.before[-2 * _MAX_WORD_LENGTH :].rstrip(_OPENING_MARKS))
    if word in _CHOOSING or word in _WRITING or word in _ARTICLES or cursor.follows(_AFTER_A_CHOICE):
        return True
    if _BEFORE_A_CHOICE.match((yield from cursor.run(_CHOICE_SO_FAR, length + _MAX_WORD_LENGTH, start=length))):
        return True
    after = (yield from cursor.run(_WORD_AFTER, length + _MAX_WORD_LENGTH, start=length)).strip()
    return after in _CONTROLS or after in _NOUNS or (not word and after in _VERBS)


def pass_on_as_word(cursor: Cursor, mark: str) -> None:
    cursor.pass_on(literal(mark))
