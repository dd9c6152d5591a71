"""Language codes such as `de`, `pt-BR` or `en_US`."""

import re

LANGUAGE_CODE = re.compile(r"(?=.{,35}\Z)[A-Za-z]{2,3}(?:[-_][A-Za-z0-9]+)*")


def base_of(language: str) -> str:
    """The code without its region or script, in lower case."""
    return language.replace("_", "-").partition("-")[0].lower()
