"""Abbreviations. Those with several meanings are told apart by their neighbours."""

import re

from tts_server.text.languages.en.vocabulary import SENTENCE_OPENERS
from tts_server.text.traced import Match, any_of, followed_by, preceded_by, rule, swap


def _table(listing: str) -> dict[str, str]:
    return dict(entry.strip().split(" ", 1) for entry in listing.split(","))


TITLES = _table(
    """Mr Mister, Mrs Missus, Ms Miz, Messrs Messieurs, Dr Doctor, Drs Doctors, Prof Professor, Rev Reverend, Fr Father,
    Hon Honorable, Pres President, Gov Governor, Sen Senator, Rep Representative, Gen General, Col Colonel, Maj Major,
    Capt Captain, Lt Lieutenant, Sgt Sergeant, Cpl Corporal, Pvt Private, Adm Admiral, Cmdr Commander, Det Detective,
    Insp Inspector, Supt Superintendent, Mt Mount, Ft Fort"""
)
UNAMBIGUOUS = _table(
    """etc et cetera, vs versus, approx approximately, Approx Approximately, Jr Junior, Sr Senior, Esq Esquire,
    Inc Incorporated, Ltd Limited, Corp Corporation, Bros Brothers, Dept Department, dept department, Univ University,
    Assn Association, govt government, Govt Government, misc miscellaneous, Misc Miscellaneous, incl including,
    excl excluding, esp especially, avg average, Avg Average, appt appointment, qty quantity, Qty Quantity,
    Blvd Boulevard, Hwy Highway, Pkwy Parkway, Bldg Building, Attn Attention"""
)
_DOTTED = {
    "e.g": "for example",
    "E.g": "For example",
    "i.e": "that is",
    "I.e": "That is",
    "a.k.a": "also known as",
    "cf": "compare",
    "viz": "namely",
    "et al": "and others",
    "Ph.D": "P H D",
    "Vs": "versus",
    "Co": "Company",
}
_BEFORE_A_NUMBER = _table(
    """No Number, Nos Numbers, no number, Fig Figure, Figs Figures, fig figure, Vol Volume, vol volume, Ch Chapter,
    ch chapter, Sec Section, Art Article, Eq Equation, p page, pp pages, pg page, para paragraph, Apt Apartment,
    Ste Suite, Rm Room, Ext Extension, ext extension, Tel Telephone, c circa, ca circa, Est Established, est estimated,
    max maximum, Max Maximum, min minimum, Min Minimum, Op Opus, ver version, v version"""
)
_STREETS = _table("St Street, Dr Drive, Rd Road, Ave Avenue, Ln Lane, Ct Court, Pl Place, Sq Square")
_SLASHED = {
    "w/o": "without",
    "w/": "with",
    "b/c": "because",
    "c/o": "care of",
    "N/A": "not applicable",
    "n/a": "not applicable",
}
_STATES = _table(
    """Ala Alabama, Ariz Arizona, Calif California, Colo Colorado, Conn Connecticut, Fla Florida, Ga Georgia,
    Ill Illinois, Kan Kansas, Ky Kentucky, Md Maryland, Mass Massachusetts, Mich Michigan, Minn Minnesota,
    Neb Nebraska, Nev Nevada, Okla Oklahoma, Ore Oregon, Tenn Tennessee, Va Virginia, Vt Vermont, Wis Wisconsin"""
)
_OPENER = any_of(SENTENCE_OPENERS)
_NAME = r" [A-ZÀ-Þ]"
_ADDRESS = r"(?:[0-9]\w* (?:[A-Z][\w.]* ){1,3}|[0-9](?:st|nd|rd|th) )"
_DOT = r"(?:\.(?!\.)|(?![\w'’-]))"


@rule(rf"\b({any_of(_STREETS)})\b{_DOT}", needs=any_of(_STREETS))
def _street(match: Match) -> str | None:
    """Before a name, St. is Saint and Dr. is Doctor, unless a street's name comes first."""
    after_name = preceded_by(match, rf"\b(?!{_OPENER} )[A-Z][\w']* ")
    if match[1] in ("St", "Dr") and followed_by(match, _NAME) and not preceded_by(match, _ADDRESS):
        after_street = match[1] == "St" and preceded_by(match, r"[a-z] (?!Mount|Mt|Port|East|West|Lake)[A-Z][a-z]+ ")
        return "Street" if after_street else "Saint" if match[1] == "St" else "Doctor"
    if after_name or preceded_by(match, _ADDRESS):
        return _STREETS[match[1]]
    return "doctor" if match[1] == "Dr" else None


@rule(rf"\b({any_of(TITLES)})\b(\.?)", needs=any_of(TITLES))
def _title(match: Match) -> str | None:
    if match[1] in ("Mr", "Mrs"):
        return TITLES[match[1]] + (" " if followed_by(match, r"\w") else "")
    is_plain_word = not match[2] and match[1] in ("Gen", "Rep", "Rev", "Hon", "Col", "Sen", "Det", "Fr")
    return TITLES[match[1]] if followed_by(match, _NAME) and not is_plain_word else None


@rule(rf"(?<![\w.-])(?:({any_of(UNAMBIGUOUS)})\b{_DOT}|({any_of(_DOTTED)})\.|(e\.g|i\.e|et al)\b)")
def _unambiguous(match: Match) -> str:
    spoken = UNAMBIGUOUS.get(match[1]) or _DOTTED[match[2] or match[3]]
    return spoken + (" " if followed_by(match, r"\w") else "")


@rule(
    rf"(?<![\w.'’/])({any_of(_BEFORE_A_NUMBER)})(?:\. ?(?=[0-9$#])"
    r"|(?<=Apt|Ste|Fig|Vol|Ext|ext) (?=[0-9])|(?<=Vol|vol)\. (?=[IVX]))",
    needs="[0-9$#IVX]",
)
def _before_a_number(match: Match) -> str | None:
    is_unit = match[1].islower() and match[1] != "ext" and preceded_by(match, "[0-9] ")
    return None if is_unit else f"{_BEFORE_A_NUMBER[match[1]]} "


@rule(rf", ({any_of(_STATES)})\.")
def _state(match: Match) -> str | None:
    after_town = preceded_by(match, r"\b(?:in|of|at|near|from|to) (?:[A-Z][\w.]+ ){0,2}[A-Z]\w+")
    return f", {_STATES[match[1]]}" if after_town else None


@rule(rf"(?<![\w/]){any_of(_SLASHED)}(?![\w/])", needs="/")
def _slashed(match: Match) -> str:
    return _SLASHED[match[0]]


_UNDOTTED = any_of(
    [*TITLES, *UNAMBIGUOUS, *_STREETS, *_STATES, "Co", "al", "Ph", "Apt", "Ste", "Fig", "Vol", "Ext", "ext"]
)
HINT = re.compile(rf"\.\W{{0,9}}\w|/|{_UNDOTTED}\b")
RULES = (
    _street,
    _title,
    _unambiguous,
    _before_a_number,
    _state,
    _slashed,
    swap(r"v(?<=[a-z] v)\.(?= [A-Z])", "versus"),
)
