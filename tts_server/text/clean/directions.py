"""Stage directions, such as `[laughs]`, `*sighs*` and `<sleepy>`.

A direction becomes the voice's own emotion tag where it has one, and is dropped otherwise. Only the words
listed here make one, and only where the sentence is whole without them.
"""

import re
from functools import lru_cache, partial
from typing import NamedTuple

from tts_server.text.clean.stand_ins import LINK, EmotionTags
from tts_server.text.languages.en.vocabulary import LINKING_WORDS
from tts_server.text.patterns import CLOSERS, TAG, UNSPACED, Match, any_of, followed_by, preceded_by, words
from tts_server.text.traced import Rule, Traced

_MAX_WORDS = 7
_INSIDE = r"[^\W\d_][^\d\[\]()<>*]{0,58}"
_OPENS = re.compile(r"[\[<(（*_][ \w]")
_BRACKETED = re.compile(
    rf"\[ ?(?P<square>{_INSIDE})\](?!{LINK})|<(?P<angle>{_INSIDE})>|[(（](?P<round>{_INSIDE})[)）]"
    rf"|\*(?<![\w*]\*)(?P<starred>{_INSIDE})(?<! )\*(?![\w*])|_(?<!\w_)(?P<underlined>[a-z ]{{3,30}})_(?!\w)"
)
_WORD = re.compile(r"[^\s_,.!…-]+")
_SUBJECTS = words("a an he she they all both everyone audience crowd")
_CLAUSE_WORDS = words("is are was were has have can will may not that which who if because means")
_AFTER_A_VERB = LINKING_WORDS | words("again away back closer down forward head loud out over through under up")
_NEEDS_A_WORD_AFTER = (
    r"(?i:\b(?:an?|the|your|of|or|for|to|with|as|can|cannot|may|must|should|will|would|not|he|she|who|choose|click|enter"
    r"|hit|insert|pick|press|replace|say|select|set|tap|type|use|(?:mood|tone|emotion|status|state|genre):) )"
)
_NEEDS_A_WORD_BEFORE = r",? or [\[<(*]| (?:is|are|was|were|means) (?!(?:it|that|this|there|he|she|we|you|they)\b)"
_AFTER_A_STOP = rf"[.!?…:;,—\"“{TAG}{UNSPACED}][{CLOSERS}\]*]* *"

# Each sound as voices name it, and after the bar as people also write it.
_SOUND_FORMS = {
    "laugh": """laugh 大笑 嬉笑 낄낄 | laughs laughing laughter lacht lachen gelächter rit rire rires ríe risa risas
        ride risata risate 笑 笑声 웃음 हँसी हंसी""",
    "chuckle": "chuckle 轻笑 | chuckles chuckling snicker snickers snigger sniggers",
    "giggle": "giggle | giggles giggling kichert",
    "sigh": "sigh 한숨 | sighs sighing seufzt seufzen soupir soupire suspira suspiro sospira sospiro 叹气 叹息",
    "cough": "cough 咳嗽 咳 기침 헛기침 | coughs coughing throat hustet tousse tose tossisce",
    "sniffle": "sniffle sniff 훌쩍 抽鼻子 | sniffles sniffling sniffs sniffing",
    "groan": "groan moan gemito 신음 呻吟 | groans groaning moans moaning stöhnt gémit",
    "yawn": "yawn 하품 | yawns yawning gähnt bâille bosteza sbadiglia",
    "gasp": "gasp 헐 | gasps gasping",
    "whimper": "whimper | whimpers whimpering",
    "snort": "snort resoplido | snorts snorting scoff scoffs",
    "cry": "cry sob | cries crying sobs sobbing weeps weeping",
    "scream": "scream | screams screaming shrieks",
    "whisper": "whisper | whispers whispering whispered flüstert chuchote susurra sussurra",
    "growl": "growl grunt 으르렁 | growls growling grunts grunting",
    "exhale": "exhale | exhales exhaling",
    "inhale": "inhale breath breathe | inhales inhaling breathes breathing",
    "gulp": "gulp | gulps swallows",
    "hum": "hum | hums humming",
    "sing": "sing | sings singing",
    "shout": "shout | shouts shouting yells yelling",
    "sneeze": "sneeze | sneezes",
    "snore": "snore | snores snoring",
}
_NEXT_BEST = {"laugh": ("chuckle",), "chuckle": ("giggle", "laugh"), "giggle": ("chuckle", "laugh")}

_GESTURES = words(
    """applauds beams blinks blushes blushing bows claps cringes facepalms frowning frowns gestures giggles glances
    glares grimaces grinning grins grumbles grumbling hesitates hugs leans mumbles mumbling murmurs muttering mutters
    nodding nods pauses pouts shivers shrugging shrugs shudders smiles smiling smirking smirks speaking speaks squints
    stammers stares stuttering stutters thinks waves whistles winces winking winks"""
) | {
    *("clears throat", "clearing throat", "clears his", "clears her", "clears my", "takes deep breath", "takes breath"),
    *("rolls eyes", "rolls his eyes", "rolls her eyes", "shakes head", "shakes his head", "shakes her head"),
    *("raises eyebrow", "tilts head", "scratches head", "adjusts glasses", "looks around", "looks away", "trails off"),
    *("sound of", "sounds of", "voice breaking", "voice breaks", "voice cracking", "voice cracks", "voice trembling"),
    *("starts laughing", "bursts out laughing", "lowers voice", "crosses arms", "bites lip", "작은 웃음"),
}
_NOISES = words(
    """aplausos applaudissements applaus applause applausi barking barks beat beep beeps buzzes buzzing cheering cheers
    clapping creaking creaks crosstalk explosion footsteps grin gunshot inaudible knocking knocks music musica musik
    musique música nod noise pause ringing rings rustling shrug silence slams smile static thud thunder unintelligible
    wink 掌声 박수"""
)
_UNMISTAKABLE = words("applause crosstalk inaudible unintelligible")
"""Inside a clause, any other noise is more likely one of its words: `Add [music] here`."""
_VOICE_NOUNS = words("accent breath tone voice")
_MOODS = words(
    """affectionate afraid amazed amused anger angry annoyance annoyed anxious apologetic ashamed awkward bashful bored
    breathless calm casual cautious cheeky cheerful cheery concerned confident confused curious deadpan defensive
    delighted depressed desperate disappointed disgust disgusted doubtful dramatic dreamy drowsy eager embarrassed
    emotional empathetic encouraging enthusiastic exasperated excited excitement exhausted fear fearful flirty flustered
    frantic friendly frightened frustrated furious gentle giddy gleeful gloomy grateful grave grim groggy grumpy happy
    hesitant hoarse hopeful horrified hushed hysterical impatient indignant inquisitive ironic irritated jealous jittery
    joking jolly joy joyful loud melancholic menacing mischievous mocking monotone mysterious nervous nostalgic ominous
    outraged panicked panicking panicky pensive playful pleading polite proud puzzled quiet reassuring regretful relaxed
    relieved reluctant resigned rushed sad sadness sarcasm sarcastic sassy scared serious shaky sheepish shocked shy
    sincere skeptical sleepy slow sly smug sneering soft solemn somber soothing sorrowful startled stern stressed
    stunned surprise surprised suspicious sympathetic tearful teasing terrified thoughtful thrilled timid tired
    trembling triumphant uneasy upset weary whiny wistful worried wry"""
)
_NO_ADVERBS = words(
    """ally anomaly apply assembly daily early family fly hourly italy july monthly only quarterly reply supply weekly
    yearly"""
)
_QUALITIES = words(
    """background bell big bitter brief bright clock cold content deep dog door dry faint fast firm flat hard harder
    hearty heavy high kind knowing light long longer low mock neutral normal patient phone quick rapid sharp short
    slight small sweet tender tense uncertain upbeat urgent very warm weak"""
)
"""These have other uses in brackets, as in `[Urgent]`, so they count only beside a sound or a mood."""


def _tag_names(sound: str) -> list[str]:
    return [
        name for each in (sound, *_NEXT_BEST.get(sound, ())) for name in _SOUND_FORMS[each].partition("|")[0].split()
    ]


_SOUNDS = {word: (word, *_tag_names(sound)) for sound, forms in _SOUND_FORMS.items() for word in words(forms) - {"|"}}
"""For each word, the names of the tags that can perform it, the best first."""
_PHRASES = tuple(gesture for gesture in _GESTURES if " " in gesture)
_KNOWN_WORDS = frozenset(_SOUNDS).union(*map(str.split, _GESTURES), _NOISES, _MOODS, _QUALITIES, _VOICE_NOUNS)
"""A direction has one of these, or an adverb."""


class _PhrasePlace(NamedTuple):
    """The place of a bracketed phrase in its sentence."""

    match: Match
    is_apart: bool
    """Whether it opens the sentence or follows punctuation."""

    @property
    def is_needed(self) -> bool:
        """Whether the sentence would lack a word without it: `You can [pause] it`, `Mood: [happy]`."""
        return preceded_by(self.match, _NEEDS_A_WORD_AFTER, within=10) or followed_by(self.match, _NEEDS_A_WORD_BEFORE)

    @property
    def is_before_sentence(self) -> bool:
        return followed_by(self.match, r"\s*(?:$|[^\sa-z.,;:!?)])")


class StageDirections:
    """The rule that replaces the stage directions in a sentence.

    The more other uses a kind of bracket has, the more evidence a phrase in it needs to count as a direction.
    """

    def __init__(self, tags: EmotionTags, *, only_tags: bool) -> None:
        """With `only_tags` nothing is guessed: a direction is a sound in angle brackets, such as `<laugh>`."""
        self._tags = tags
        self._only_tags = only_tags

    def apply(self, text: Traced, *, opens_sentence: bool) -> Traced:
        return text.apply(Rule(_BRACKETED, partial(self._perform, opens_sentence=opens_sentence), _OPENS))

    def _perform(self, match: Match, *, opens_sentence: bool) -> str | None:
        bracket = match.lastgroup or ""
        phrase = match[bracket]
        if _KNOWN_WORDS.isdisjoint(_words(phrase)) and "ly" not in phrase.lower() and not self._tags.stand_in(phrase):
            return None
        if self._only_tags:
            return f" {self._tag_for(phrase)} " if bracket == "angle" and phrase in _SOUNDS else None
        is_first = opens_sentence and not match.string[: match.start()].strip()
        place = _PhrasePlace(match, is_apart=is_first or preceded_by(match, _AFTER_A_STOP, within=12))
        # The name of a key, a type or a speaker.
        if phrase.istitle() and ((phrase.lower() in _NOISES and not place.is_apart) or followed_by(match, ":")):
            return None
        if place.is_needed and not (bracket == "angle" and phrase in _SOUNDS):
            return None
        is_own_tag = bracket == "square" and place.is_apart and self._tags.stand_in(phrase)
        return f" {self._tag_for(phrase)} " if is_own_tag or _COUNTS_IN[bracket](phrase, place) else None

    def _tag_for(self, phrase: str) -> str:
        sounds = (_SOUNDS.get(word, ()) for word in _words(phrase))
        names = (phrase, *(name for sound in sounds for name in sound))
        return next(filter(None, map(self._tags.stand_in, names)), "")


def _in_angle_brackets(phrase: str, place: _PhrasePlace) -> bool:
    if place.is_apart:
        return is_direction(phrase) or (phrase in _QUALITIES and place.is_before_sentence)
    if phrase in _QUALITIES:
        return followed_by(place.match, rf" (?!{any_of(LINKING_WORDS)}\b)\w")
    is_complement = preceded_by(place.match, r"\b(?:am|is|are|was|were|be|feel|felt) ") and followed_by(
        place.match, r"[.,!?]| (?:and|but|or)\b"
    )
    return is_direction(phrase) and phrase not in _NOISES - _UNMISTAKABLE and not is_complement


def _in_square_brackets(phrase: str, place: _PhrasePlace) -> bool:
    """Inside a clause, a mood is more likely an editor's word: `He [angrily] denied it`."""
    if preceded_by(place.match, "[A-Za-z0-9]", within=1):
        return _is_action(phrase)
    if place.is_apart or place.is_before_sentence:
        is_adjective = phrase.lower() in _MOODS and phrase.istitle() and followed_by(place.match, " [a-z]")
        return is_direction(phrase) and not is_adjective
    return _is_sound(phrase) and phrase not in _NOISES - _UNMISTAKABLE


def _in_parentheses(phrase: str, place: _PhrasePlace) -> bool:
    """Inside a clause they mostly hold an example, and on their own an aside: `signs (coughing)`, `(Seriously.)`."""
    if place.is_apart and place.is_before_sentence:
        return _is_sound(phrase) or (phrase.islower() and is_direction(phrase) and followed_by(place.match, r"\s*\w"))
    sound, *rest = [word for word in _words(phrase) if not (_is_adverb(word) or word in _SUBJECTS)] or [""]
    is_example = bool(rest) or preceded_by(place.match, r"\w{3}[^s]s ")
    is_heard = sound in _SOUNDS and (sound.startswith("laugh") or sound.endswith("s")) and not is_example
    return _is_action(phrase) and (is_heard or place.is_apart or place.is_before_sentence or not phrase.isascii())


def _in_emphasis(phrase: str, place: _PhrasePlace) -> bool:
    """Inside a clause it is a stressed word: `He *sighs* a lot`."""
    opens_clause = place.is_apart and phrase.islower() and followed_by(place.match, r"\s+[a-z]")
    is_named = _is_action(phrase) or (place.is_apart and phrase in _SOUNDS)
    return is_named and (place.is_before_sentence or opens_clause)


_COUNTS_IN = {
    "angle": _in_angle_brackets,
    "square": _in_square_brackets,
    "round": _in_parentheses,
    "starred": _in_emphasis,
    "underlined": _in_emphasis,
}


@lru_cache(maxsize=256)
def is_direction(phrase: str) -> bool:
    """Whether a phrase names a sound, a gesture or a way of speaking."""
    found = _words(phrase)
    if not found or len(found) > _MAX_WORDS or _CLAUSE_WORDS.intersection(found):
        return False
    if all(_is_mood(word) or word in ("and", "but", "very") for word in found):
        return found[-1] not in ("and", "but", "very")
    return _is_action(phrase) or _is_sound(phrase) or _describes_a_voice(found)


def _describes_a_voice(found: list[str]) -> bool:
    """As in `in a low voice`."""
    return len(found) > 1 and found[-1] in _VOICE_NOUNS and _are_modifiers(found[:-1])


def _is_sound(phrase: str) -> bool:
    """As in `laugh`, `nervous laughter` and `upbeat music playing`."""
    found = [word for word in _words(phrase) if not (_is_adverb(word) or word == "playing")]
    is_noun = bool(found) and (found[-1] in _SOUNDS or found[-1] in _NOISES) and _are_modifiers(found[:-1])
    return is_noun or _is_action(phrase)


def _is_action(phrase: str) -> bool:
    """As in `sighs`, `she laughs softly` and `leans back in the chair`."""
    found = [word for word in _words(phrase) if not (_is_adverb(word) or word in _SUBJECTS)]
    if not found or len(found) > _MAX_WORDS or _CLAUSE_WORDS.intersection(found):
        return False
    if " ".join(found).startswith(_PHRASES):
        return True
    verb, rest = found[0], found[1:]
    is_inflected = verb.endswith(("s", "ing", "ter")) or not verb.isascii()
    is_verb = verb in _GESTURES or (verb in _SOUNDS and is_inflected)
    return is_verb and (not rest or (rest[0] in _AFTER_A_VERB and rest[0] != "of") or _are_modifiers(rest))


def _are_modifiers(found: list[str]) -> bool:
    return all(word in _MOODS or word in _QUALITIES or word in _SUBJECTS or word in ("in", "with") for word in found)


def _is_mood(word: str) -> bool:
    stems = (word[:-2], word[:-3] + "y", word[:-4], word[:-1] + "e") if _is_adverb(word) else ()
    return word in _MOODS or any(stem in _MOODS or stem in _QUALITIES for stem in stems)


def _is_adverb(word: str) -> bool:
    return word.endswith("ly") and word not in _NO_ADVERBS


def _words(phrase: str) -> list[str]:
    return _WORD.findall(phrase.casefold())
