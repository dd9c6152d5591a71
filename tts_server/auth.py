"""Authentication: the callers, their API keys, and the short-lived tokens that stand in for a key."""

import asyncio
import hashlib
import hmac
import logging
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from tts_server.config.settings import Settings
from tts_server.config.tables import ANONYMOUS_NAME, UNNAMED, Markup
from tts_server.errors import Conflict, InvalidSettings, Unauthorized

logger = logging.getLogger(__name__)

_TOKEN = re.compile(r"tts-token\.([0-9a-f]{16})\.([0-9]{1,12})\.[0-9a-f]{32}")


@dataclass(frozen=True)
class Caller:
    """The sender of a request, with the limits of their key."""

    identity: str
    """The digest of an API key. Jobs store it as their owner, and shares and allowances are kept by it."""
    name: str = UNNAMED
    """What metrics and logs show."""
    max_streams: int | None = None
    characters_per_minute: int | None = None
    pronunciations: Mapping[str, str] = field(default_factory=dict, compare=False)
    max_storage_gb: float | None = None
    markup: Markup | None = None
    voices: tuple[str, ...] | None = None
    """The only voices that they may list and use. None allows all."""
    expires_at: int | None = field(default=None, compare=False)
    """When their token expires, in Unix time. None if they showed the key itself."""

    @property
    def has_token(self) -> bool:
        """Whether they showed a token, which allows speech and nothing else."""
        return self.expires_at is not None

    def check_expiry(self, grace: float = 0.0) -> None:
        if self.expires_at is not None and time.time() >= self.expires_at + grace:
            raise Unauthorized("The token has expired. Get a new one, and connect again.", code="token_expired")


ANONYMOUS = Caller("", ANONYMOUS_NAME)
"""Anyone on an open server or on Wyoming, and a program that runs the service itself."""


@dataclass(frozen=True)
class _TokenFields:
    """The fields of a token, before its signature is checked."""

    signer_id: str
    expires_at: int


def _fields_of(text: str) -> _TokenFields | None:
    match = _TOKEN.fullmatch(text)
    return _TokenFields(match[1], int(match[2])) if match else None


class _TokenSigner:
    """The signer of one key's tokens. Nothing about a token is stored, so any replica can check it."""

    def __init__(self, secret: bytes) -> None:
        # The secret is the message: HMAC would turn a long key into its SHA-256, which the job store holds.
        self._key = hmac.digest(b"tts-server tokens", secret, "sha256")
        self.id = self._sign("id")[:16]

    def token(self, expires_at: int) -> str:
        body = f"tts-token.{self.id}.{expires_at}"
        return f"{body}.{self._sign(body)[:32]}"

    def has_signed(self, token: str, fields: _TokenFields) -> bool:
        return hmac.compare_digest(token, self.token(fields.expires_at))

    def _sign(self, text: str) -> str:
        return hmac.digest(self._key, text.encode(), "sha256").hex()


class Keyring:
    """The API keys in force, which tell who is calling from a key or a token."""

    def __init__(self, settings: Settings) -> None:
        self._use_keys_of(settings)

    @property
    def is_open(self) -> bool:
        return not self._callers

    def authenticate(self, key: str | None) -> Caller:
        """The caller with this key or token. Raises Unauthorized."""
        if self.is_open:
            return ANONYMOUS
        if not key:
            raise Unauthorized("This server needs an API key. Send it as 'Authorization: Bearer KEY'.")
        # Digests have one length, and every key is tried, so the time taken tells nothing.
        digest = _digest(key)
        if sum(hmac.compare_digest(digest, known) for known in self._callers):
            return self._callers[digest]
        if fields := _fields_of(key):
            return self._bearer_of(key, fields)
        raise Unauthorized("The API key is wrong. Use one of the server's keys.")

    def current(self, caller: Caller) -> Caller:
        """The present name and limits of someone who logged in earlier. Raises Unauthorized if that has lapsed."""
        if caller == ANONYMOUS:
            return caller
        caller.check_expiry()
        if caller.identity not in self._callers:
            raise Unauthorized("The API key has been removed from this server. Connect again with another.")
        return replace(self._callers[caller.identity], expires_at=caller.expires_at)

    def may_see_figures(self, key: str | None) -> Callable[[str], bool]:
        """A test of which keys' names `key` may see the usage of. Raises Unauthorized for a wrong key."""
        if self.is_open or (key and self._metrics_digest and hmac.compare_digest(_digest(key), self._metrics_digest)):
            return lambda _: True
        if not key or (caller := self.authenticate(key)).has_token:
            return lambda _: False
        # Keys without a name are counted together.
        is_own = sum(other.name == caller.name for other in self._callers.values()) == 1
        return lambda name: is_own and name == caller.name

    def owner(self, identity: str) -> Caller:
        """The caller behind a stored job, also if their key has since been removed."""
        return self._callers.get(identity, Caller(identity) if identity else ANONYMOUS)

    def token_for(self, caller: Caller, expires_at: int) -> str:
        if caller == ANONYMOUS:
            message = "This server has no keys, so anyone may use it without a token. Set api_keys or keys to close it."
            raise Conflict(message, code="tokens_need_keys")
        return self._signers[self.current(caller).identity].token(expires_at)

    async def reload(self, load: Callable[[], Settings]) -> None:
        """Take the keys of the settings that `load` reads, or log why the old ones stay."""
        try:
            settings = await asyncio.to_thread(load)
            if not (settings.key_secrets or self.is_open):
                raise InvalidSettings("The settings now have none, which would let anyone in. To do that, restart.")
        except InvalidSettings as error:
            logger.error("Kept the old keys. %s", error)
            return
        self._use_keys_of(settings)
        logger.info("Reloaded the keys: %d named, %d in all.", len(settings.keys), len(self._callers))

    def _use_keys_of(self, settings: Settings) -> None:
        callers = {secret: Caller(_digest(secret)) for secret in settings.api_keys}
        for name, key in settings.keys.items():
            callers[key.secret] = Caller(_digest(key.secret), name, **key.model_dump(exclude={"secret"}))
        self._callers = {caller.identity: caller for caller in callers.values()}
        self._signers = {caller.identity: _TokenSigner(_encode(secret)) for secret, caller in callers.items()}
        self._metrics_digest = settings.metrics_key and _digest(settings.metrics_key)
        self._identities = {signer.id: identity for identity, signer in self._signers.items()}

    def _bearer_of(self, token: str, fields: _TokenFields) -> Caller:
        identity = self._identities.get(fields.signer_id)
        if identity is None or not self._signers[identity].has_signed(token, fields):
            raise Unauthorized("The token is wrong, or its key has been removed. Get a new one.")
        return self.current(replace(self._callers[identity], expires_at=fields.expires_at))


def _encode(key: str) -> bytes:
    return key.encode(errors="surrogatepass")


def _digest(key: str) -> str:
    return hashlib.sha256(_encode(key)).hexdigest()
