"""The rules by which a request's text is read, from its options, its document, its key, the server and the voice.

One order gives the language on every way in: markup in the text, the request, the document, and last the voice.
"""

from functools import partial

from tts_server.auth import ANONYMOUS, Caller
from tts_server.config.settings import Settings
from tts_server.config.tables import Markup, merge_pronunciations
from tts_server.documents import Document
from tts_server.engines.voices import Voice, Voices
from tts_server.errors import InvalidInput
from tts_server.speech.options import Options
from tts_server.text import TextRules, VoiceRules
from tts_server.text.language_guess import guess_language
from tts_server.text.writing_systems import VoiceLanguages, WritingCheck, systems_of
from tts_server.utils.language_codes import base_of, language_named


def offered_voices(settings: Settings, voices: Voices, caller: Caller = ANONYMOUS) -> Voices:
    """Those of an engine's voices that a caller may list and use, with the server's aliases."""
    return voices.offered(settings.aliases, caller.voices, settings.voice)


def text_rules(
    settings: Settings, voices: Voices, options: Options, caller: Caller = ANONYMOUS, *, manuscript: bool = False
) -> TextRules:
    """The rules by which a request's text is cleaned and split. Raises InvalidInput for an unknown voice."""
    voices = offered_voices(settings, voices, caller)
    voice = options.voice_among(voices)
    _check_language(voice, options.language)
    pronunciations = merge_pronunciations(settings.pronunciations, caller.pronunciations, options.pronunciations)
    return TextRules(
        _language_for(voice, options.language),
        voice.tags,
        pronunciations,
        options.normalize_text,
        speed=options.speed,
        volume=options.volume,
        cast=options.cast,
        dialogue_voice=options.dialogue_voice,
        find_voice=partial(_voice_rules, voices, voice, options),
        other_voices_tags=frozenset().union(*(other.tags for other in voices)),
        markup=markup_for(settings, options, caller) == "auto",
        manuscript=manuscript,
    )


def writing_check(voices: Voices, options: Options, *, streamed: bool = False) -> WritingCheck:
    """The check that each voice can read its part. The request's `language` says that its voice speaks that too."""
    own = voices.find(options.voice)

    def find_voice(name: str | None) -> VoiceLanguages:
        voice = own if name is None else voices.find(name)
        languages = {voice.language, _voice_rules(voices, own, options, voice.name).language}
        return VoiceLanguages(voice.name, languages if voice.is_language_known else ())

    return WritingCheck(find_voice, streamed=streamed)


def book_options(
    settings: Settings, voices: Voices, options: Options, document: Document, caller: Caller = ANONYMOUS
) -> Options:
    """The options with the voices, the document's language and the default markup filled in, for a book to keep."""
    options = options.with_voices_of(offered_voices(settings, voices, caller))
    language = options.language or _declared_language(document, voices.find(options.voice))
    # A reader's own Markdown stands for the file's layout, and has the file's own signs escaped.
    markup = "auto" if document.is_converted else markup_for(settings, options, caller)
    return options.model_copy(update={"language": language, "markup": markup})


def markup_for(settings: Settings, options: Options, caller: Caller = ANONYMOUS) -> Markup:
    return options.markup or caller.markup or settings.markup


def _check_language(voice: Voice, wanted: str | None) -> None:
    language = language_named(wanted)
    if language and voice.languages and base_of(language) not in map(base_of, voice.languages):
        raise InvalidInput(
            f"The voice {voice.name} cannot speak the language {language}. It speaks {', '.join(voice.languages)}. "
            "Name one of those in the option language, or use another engine.",
            field="language",
        )


def _language_for(voice: Voice, wanted: str | None) -> str:
    """The wanted language, or else the voice's. A bare `es` leaves a Mexican voice its region."""
    language = language_named(wanted)
    return voice.language if language is None or language == base_of(voice.language) else language


def _voice_rules(voices: Voices, own: Voice, options: Options, name: str) -> VoiceRules:
    """The rules for a voice that the text names.

    The wanted language is meant for the request's own voice, so a voice of another language keeps its own.
    """
    voice = voices.find(name)
    is_foreign = base_of(voice.language) != base_of(own.language)
    language = _language_for(voice, None if is_foreign else options.language)
    is_new_file = voice.is_file and voice.name not in options.voices_named
    return VoiceRules(voice.name, language, voice.tags, is_new_file)


def _declared_language(document: Document, voice: Voice) -> str | None:
    """The language that a document declares, unless its text shows that to be left over from a template.

    Word and Calibre declare English, or the language of their menus, for whatever is written in them.
    Nor does a language count whose script the voice cannot read: `writing_check` is to refuse that book.
    """
    declared = language_named(document.language)
    if declared is None or (voice.is_language_known and not systems_of([declared]) <= systems_of([voice.language])):
        return None
    return declared if (base_of(declared) == "en") == (guess_language(document.text) == "en") else None
