"""Language codes such as `de`, `pt-BR` or `en_US`."""

import re

LANGUAGE_CODE = re.compile(r"(?=.{,35}\Z)[A-Za-z]{2,3}(?:[-_][A-Za-z0-9]+)*")
# ISO 639's codes for undetermined, multiple, uncoded and no language.
_NO_LANGUAGE = ("und", "mul", "mis", "zxx")
# Each word has a language's two letters, and then its three from ISO 639-2.
_LANGUAGES = """afafr amamh arara azaze bebel bgbul bnben bsbos cacat csces cycym dadan dedeu elell eneng eoepo esspa
    etest eueus fafas fifin frfra gagle glglg guguj heheb hihin hrhrv huhun hyhye idind isisl itita jajpn kakat kkkaz
    kmkhm knkan kokor kukur lalat lbltz ltlit lvlav mkmkd mlmal mnmon mrmar msmsa mtmlt nbnob nenep nlnld nnnno nonor
    orori papan plpol ptpor roron rurus sasan sisin skslk slslv sqsqi srsrp svswe swswa tatam tetel ththa tltgl trtur
    ukukr ururd uzuzb vivie yiyid zhzho zuzul"""
THREE_LETTERS = {word[:2]: word[2:] for word in _LANGUAGES.split()}
# Library catalogues, and the books that come from them, have other codes for some.
_IN_CATALOGUES = "cscze deger elgre faper frfre nldut rorum zhchi"
_TWO_LETTERS = {word[2:]: word[:2] for word in (*_LANGUAGES.split(), *_IN_CATALOGUES.split())}


def base_of(language: str) -> str:
    """The code without its region or script, in lower case."""
    return language.replace("_", "-").partition("-")[0].lower()


def language_named(code: str | None) -> str | None:
    """The usual code for the language, as `de-AT` for `ger-AT`. None if `code` names no language."""
    if not (code and LANGUAGE_CODE.fullmatch(code)) or (base := base_of(code)) in _NO_LANGUAGE:
        return None
    return _TWO_LETTERS.get(base, base) + code[len(base) :]
