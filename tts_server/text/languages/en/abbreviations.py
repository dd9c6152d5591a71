"""Abbreviations. Those with several meanings are told apart by their neighbours."""

import re

from tts_server.text.languages.en.tokens import DOT, Reading, Token, any_case, fixed, kind, table
from tts_server.text.patterns import any_of, words

TITLES = table(
    """Mr Mister, Mrs Missus, Ms Miz, Messrs Messieurs, Dr Doctor, Drs Doctors, Prof Professor, Rev Reverend, Fr Father,
    Hon Honorable, Pres President, Gov Governor, Sen Senator, Rep Representative, Gen General, Col Colonel, Maj Major,
    Capt Captain, Lt Lieutenant, Sgt Sergeant, Cpl Corporal, Pvt Private, Adm Admiral, Cmdr Commander, Det Detective,
    Insp Inspector, Supt Superintendent, Mt Mount, Ft Fort, Mme Madame, Mlle Mademoiselle, Lieut Lieutenant"""
)
UNAMBIGUOUS = table(
    """etc et cetera, vs versus, approx approximately, Approx Approximately, Jr Junior, Sr Senior, Esq Esquire,
    Inc Incorporated, Ltd Limited, Corp Corporation, Bros Brothers, Dept Department, dept department, Univ University,
    Assn Association, govt government, Govt Government, misc miscellaneous, Misc Miscellaneous, incl including,
    excl excluding, esp especially, avg average, Avg Average, appt appointment, qty quantity, Qty Quantity,
    Blvd Boulevard, Hwy Highway, Pkwy Parkway, Bldg Building, Attn Attention, Etc Et cetera, Appt Appointment,
    acct account, Acct Account"""
)
_DOTTED = table(
    """e.g. for example, E.g. For example, i.e. that is, I.e. That is, a.k.a. also known as, cf. compare, viz. namely,
    Ph.D. P H D, Vs. versus, VS. versus, ETC. et cetera, Co. Company, &c. et cetera, e.g for example, i.e that is,
    &c et cetera, w/o without, w/ with, b/c because, c/o care of, N/A not applicable, n/a not applicable"""
) | dict.fromkeys(("et al.", "et al"), "and others")
_BEFORE_A_NUMBER = table(
    """No Number, NO Number, Nos Numbers, no number, Fig Figure, Figs Figures, fig figure, Vol Volume, vol volume,
    VOL Volume, Ch Chapter, ch chapter, Chap Chapter, chap chapter, CHAP Chapter, Sec Section, Art Article, Eq Equation,
    p page, pp pages, pg page, para paragraph, Apt Apartment, apt apartment, APT Apartment, Ste Suite, Rm Room,
    Ext Extension, ext extension, Tel Telephone, c circa, ca circa, Est Established, est estimated, max maximum,
    Max Maximum, min minimum, Min Minimum, Op Opus, ver version, v version"""
)
_NEED_NO_DOT = words("Apt apt APT Ste Fig Vol Ext ext Rm")
_TITLES_WITH_A_DOT = words("Gen Rep Rev Hon Col Sen Det Fr")
_ALTERNATIVES = "he/she|she/he|his/her|him/her|yes/no|true/false|on/off|pass/fail|either/or|and/or"


def _is_a_title(token: Token) -> bool:
    short, has_dot = token[1], token[0].endswith(".")
    if short.title() in ("Mr", "Mrs"):
        return short != "MR" or has_dot or token.sentence.text.isupper()
    if short.istitle():
        return token.followed_by(" ?[A-ZÀ-Þ]") and (has_dot or short not in _TITLES_WITH_A_DOT)
    if short.isupper():
        return has_dot and token.followed_by(" [A-ZÀ-Þ]{2}")
    return short in ("dr", "prof") and token.followed_by(" [A-Za-z]") and (has_dot or token.followed_by(" [A-Z]"))


@kind(rf"(?<![\w'’])([A-Za-z]+){DOT}", starts=any_case(TITLES), when=_is_a_title)
def _title(token: Token) -> str:
    return TITLES[token[1].title()]


@kind(rf"(?<![\w.-])([A-Za-z]+){DOT}", starts=UNAMBIGUOUS)
def _unambiguous(token: Token) -> str:
    return UNAMBIGUOUS[token[1]]


@kind(
    rf"(?<![\w./-]){any_of(_DOTTED)}(?:(?<=\.)|(?<=/)(?![a-z]\b)|(?![\w/]))",
    starts=[re.split(r"(?<=.)\b", written)[0] for written in _DOTTED],
)
def _dotted(token: Token) -> str:
    return _DOTTED[token[0]]


def _is_before_a_number(token: Token) -> bool:
    if token[0].endswith("."):
        is_a_volume = token[1].lower() in ("vol", "chap", "ch") and token.followed_by(
            r" (?:[IVXL]{2,}\b|[IVX](?![\w' ]))"
        )
        return is_a_volume or token.followed_by(" ?[0-9$#]")
    return token[1] in _NEED_NO_DOT and token.followed_by(" #?[0-9]")


@kind(r"(?<![\w.'’/])([A-Za-z]+)\.?", starts=_BEFORE_A_NUMBER, when=_is_before_a_number)
def _before_a_number(token: Token) -> str:
    return _BEFORE_A_NUMBER[token[1]]


@kind(
    rf"\b(?i:(?=(?:{_ALTERNATIVES})\b)\w+(?P<slash>/)(?P<second>\w+))",
    starts=any_case(pair.partition("/")[0] for pair in _ALTERNATIVES.split("|")),
)
def _alternatives(token: Token) -> Reading:
    return token.parts(slash=" " if token["second"].lower() == "or" else "or")


KINDS = (
    _title,
    fixed(rf"(?<![\w'’])Dr{DOT}", "doctor", starts=["Dr"]),
    _unambiguous,
    _dotted,
    _before_a_number,
    _alternatives,
    fixed(r"(?<=[a-z.] )v\.?(?= [A-Z])", "versus", starts="v", when=lambda token: token.preceded_by(r"\b[A-Z][\w.]+ ")),
)
