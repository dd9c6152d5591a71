"""The removal of secrets from a report that will be posted in public."""

import os
import re
from base64 import b64encode
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote

from tts_server.config.settings import Settings

HIDDEN = "***"
MIN_DISTINCT_LENGTH = 8
"""A shorter secret is hidden only where it stands alone, since any word might contain it."""

_SECRET_NAME = re.compile(r"token(?!s|izer)|key|secret|passw|credential|auth", re.IGNORECASE)
# vLLM's arguments can hold a secret under any name, so a text is shown only under one of these.
_HARMLESS_ARGUMENT = re.compile(r"dtype$|backend$|_format$|^quantization$|_mode$|_policy$")
_URL = re.compile(r"(?P<scheme>\b\w+://)(?:(?P<login>\S*)@)?(?P<place>[^\s?#]*)(?:[?#](?P<query>\S*))?")
_HUB_TOKEN = re.compile(r"\bhf_[A-Za-z0-9]{20,}")


class Censor:
    """A filter that hides the secrets of these settings wherever they appear in a report."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        secrets = {spelling for secret in _secrets(settings) for spelling in _spellings(secret) if spelling}
        self._patterns = [
            re.escape(secret) if len(secret) >= MIN_DISTINCT_LENGTH else rf"(?<!\w){re.escape(secret)}(?!\w)"
            for secret in sorted(secrets, key=len, reverse=True)
        ]

    @property
    def shown_settings(self) -> dict[str, Any]:
        """The settings that were given, with the private ones hidden."""
        given = self._settings.model_dump(mode="json", exclude_unset=True, exclude={"engine_args"})
        private = {"api_keys", "keys", "metrics_key", "engine_api_key", "pronunciations", "custom_voices"}
        given |= dict.fromkeys(given.keys() & private, HIDDEN)
        if url := self._settings.engine_url:
            given["engine_url"] = re.sub(r"[?#].*", f"?{HIDDEN}", re.sub(r"//.*@", f"//{HIDDEN}@", url))
        if self._settings.engine_args:
            given["engine_args"] = _shown_argument("", self._settings.engine_args)
        return given

    def clean(self, value: Any) -> Any:
        """`value` with every text in it cleaned, since an error can quote anything."""
        if isinstance(value, dict):
            return {name: self.clean(part) for name, part in value.items()}
        if isinstance(value, list):
            return [self.clean(part) for part in value]
        if not isinstance(value, str):
            return value
        return _URL.sub(_bare_url, re.sub("|".join([*self._patterns, _HUB_TOKEN.pattern]), HIDDEN, value))


def _bare_url(url: re.Match[str]) -> str:
    return f"{url['scheme']}{f'{HIDDEN}@' * bool(url['login'])}{url['place']}{f'?{HIDDEN}' * bool(url['query'])}"


def _shown_argument(name: str, value: object) -> object:
    if _SECRET_NAME.search(name):
        return HIDDEN
    if isinstance(value, dict):
        return {str(key): _shown_argument(str(key), part) for key, part in value.items()}
    if isinstance(value, list):
        return [_shown_argument(name, part) for part in value]
    harmless = isinstance(value, str) and _HARMLESS_ARGUMENT.search(name)
    return value if harmless or isinstance(value, int | float | None) else HIDDEN


def _secrets(settings: Settings) -> Iterator[str]:
    yield from settings.key_secrets
    yield settings.metrics_key or ""
    yield settings.engine_api_key or ""
    yield from _hidden_texts("", settings.engine_args, secret=False)
    for name, value in os.environ.items():
        if name == "HF_TOKEN" or (_SECRET_NAME.search(name) and len(value) >= MIN_DISTINCT_LENGTH):
            yield value
    if url := _URL.match(settings.engine_url or ""):
        if login := url["login"]:
            yield from (login.partition(":")[2] or login, b64encode(unquote(login).encode()).decode())
        values = (pair.partition("=")[2] or pair for pair in (url["query"] or "").split("&"))
        yield from (value for value in values if len(value) >= MIN_DISTINCT_LENGTH)


def _hidden_texts(name: str, value: object, *, secret: bool) -> Iterator[str]:
    """The texts in an argument that no error may quote either. A short text counts only under a secret's name."""
    secret = secret or bool(_SECRET_NAME.search(name))
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _hidden_texts(str(key), part, secret=secret)
    elif isinstance(value, list):
        for part in value:
            yield from _hidden_texts(name, part, secret=secret)
    elif isinstance(value, str):
        distinct = len(value) >= MIN_DISTINCT_LENGTH and not _HARMLESS_ARGUMENT.search(name)
        if secret or distinct:
            yield from (value, value.removeprefix("Bearer "))


def _spellings(secret: str) -> set[str]:
    return {secret, secret.strip(), unquote(secret), quote(secret, safe="", errors="replace"), repr(secret)[1:-1]}
