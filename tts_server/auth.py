"""Authentication: the callers, their API keys, and the short-lived tokens that stand in for a key."""

import hashlib
import heapq
import hmac
import re
import secrets
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from tts_server.config.settings import Settings
from tts_server.config.tables import ANONYMOUS_NAME, UNNAMED, Markup
from tts_server.errors import Conflict, Forbidden, InvalidSettings, Unauthorized

TOKEN_PREFIX = "tts-token."
MAX_TOKEN_CHARACTERS = 10**9
# A token whose use is counted also has its budget, its number of logins, and a nonce. A 0 stands for no limit.
_TOKEN = re.compile(
    rf"(?P<body>{re.escape(TOKEN_PREFIX)}(?P<signer>[0-9a-f]{{16}})\.(?P<expires_at>[0-9]{{1,12}})"
    r"(?:\.(?P<characters>[0-9]{1,12})\.(?P<logins>[01])\.[0-9a-f]{16})?)\.[0-9a-f]{32}"
)


@dataclass(eq=False)
class AccessToken:
    """A token's limits, and what it has used of them in this process. All its connections share one."""

    expires_at: int
    """In Unix time."""
    max_characters: int | None = None
    is_single_use: bool = False
    spent: int = 0

    @property
    def is_counted(self) -> bool:
        return bool(self.max_characters or self.is_single_use)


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
    token: AccessToken | None = field(default=None, compare=False)
    """None if they showed the key itself. A token allows speech and nothing else."""

    def check_expiry(self, grace: float = 0.0) -> None:
        if self.token and time.time() >= self.token.expires_at + grace:
            raise Unauthorized("The token has expired. Get a new one, and connect again.", code="token_expired")

    def spend(self, characters: int) -> None:
        """Take characters from their token's budget, or raise Forbidden. A negative number gives them back."""
        if not (self.token and (budget := self.token.max_characters)):
            return
        if characters > (left := budget - self.token.spent):
            message = f"The token has {left} of its {budget} characters left, and the text needs more. Get a new one."
            raise Forbidden(message, code="token_budget_exceeded")
        self.token.spent += characters


ANONYMOUS = Caller("", ANONYMOUS_NAME)
"""Anyone on an open server or on Wyoming, and a program that runs the service itself."""


class _TokenSigner:
    """The signer of one key's tokens. A token holds its own limits, so any replica can check it."""

    def __init__(self, secret: bytes) -> None:
        # The secret is the message: HMAC would turn a long key into its SHA-256, which the job store holds.
        self._key = hmac.digest(b"tts-server tokens", secret, "sha256")
        self.id = self._sign("id")[:16]

    def write(self, token: AccessToken) -> str:
        body = f"{TOKEN_PREFIX}{self.id}.{token.expires_at}"
        if token.is_counted:
            body += f".{token.max_characters or 0}.{token.is_single_use:d}.{secrets.token_hex(8)}"
        return self.signed(body)

    def signed(self, body: str) -> str:
        return f"{body}.{self._sign(body)[:32]}"

    def _sign(self, text: str) -> str:
        return hmac.digest(self._key, text.encode(), "sha256").hex()


class _TokenLedger:
    """The tokens whose use is counted, each kept from its first login until it expires."""

    def __init__(self) -> None:
        self._tokens: dict[str, AccessToken] = {}
        self._expiries: list[tuple[int, str]] = []

    def log_in(self, text: str, token: AccessToken) -> AccessToken:
        """The one `AccessToken` for this text. Raises Unauthorized for a single-use token that was here before."""
        while self._expiries and self._expiries[0][0] <= time.time():
            del self._tokens[heapq.heappop(self._expiries)[1]]
        if text not in self._tokens:
            self._tokens[text] = token
            heapq.heappush(self._expiries, (token.expires_at, text))
        elif token.is_single_use:
            raise Unauthorized("The token was for one use, and has been used. Get a new one.", code="token_expired")
        return self._tokens[text]


class Keyring:
    """The API keys in force, which tell who is calling from a key or a token."""

    def __init__(self, settings: Settings) -> None:
        self._ledger = _TokenLedger()
        self._use_keys_of(settings)

    @property
    def is_open(self) -> bool:
        return not self._callers

    @property
    def limits_voices(self) -> bool:
        """Whether some key may not see every voice. A list of voices then needs a key."""
        return any(caller.voices for caller in self._callers.values())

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
        if fields := _TOKEN.fullmatch(key):
            return self._bearer_of(fields)
        raise Unauthorized("The API key is wrong. Use one of the server's keys.")

    def current(self, caller: Caller) -> Caller:
        """The present name and limits of someone who logged in earlier. Raises Unauthorized if that has lapsed."""
        if caller == ANONYMOUS:
            return caller
        caller.check_expiry()
        if caller.identity not in self._callers:
            raise Unauthorized("The API key has been removed from this server. Connect again with another.")
        return replace(self._callers[caller.identity], token=caller.token)

    def may_see_figures(self, key: str | None) -> Callable[[str], bool]:
        """A test of which keys' names `key` may see the usage of. Raises Unauthorized for a wrong key."""
        if self.is_open or (key and self._metrics_digest and hmac.compare_digest(_digest(key), self._metrics_digest)):
            return lambda _: True
        if not key or (caller := self.authenticate(key)).token:
            return lambda _: False
        # Keys without a name are counted together.
        is_own = sum(other.name == caller.name for other in self._callers.values()) == 1
        return lambda name: is_own and name == caller.name

    def owner(self, identity: str) -> Caller:
        """The caller behind a stored job, also if their key has since been removed."""
        return self._callers.get(identity, Caller(identity) if identity else ANONYMOUS)

    def token_for(self, caller: Caller, token: AccessToken) -> str:
        if caller == ANONYMOUS:
            message = "This server has no keys, so anyone may use it without a token. Set api_keys or keys to close it."
            raise Conflict(message, code="tokens_need_keys")
        return self._signers[self.current(caller).identity].write(token)

    def update(self, settings: Settings) -> None:
        """Take the keys of new settings. Raises InvalidSettings rather than open a server that has keys."""
        if not (settings.key_secrets or self.is_open):
            raise InvalidSettings("The settings now have no key, which would let anyone in. To do that, restart.")
        self._use_keys_of(settings)

    def _use_keys_of(self, settings: Settings) -> None:
        callers = {secret: Caller(_digest(secret)) for secret in settings.api_keys}
        for name, key in settings.keys.items():
            callers[key.secret] = Caller(_digest(key.secret), name, **key.model_dump(exclude={"secret"}))
        self._callers = {caller.identity: caller for caller in callers.values()}
        self._signers = {caller.identity: _TokenSigner(_encode(secret)) for secret, caller in callers.items()}
        self._metrics_digest = settings.metrics_key and _digest(settings.metrics_key)
        self._identities = {signer.id: identity for identity, signer in self._signers.items()}

    def _bearer_of(self, fields: re.Match[str]) -> Caller:
        identity = self._identities.get(fields["signer"])
        if identity is None or not hmac.compare_digest(fields[0], self._signers[identity].signed(fields["body"])):
            raise Unauthorized("The token is wrong, or its key has been removed. Get a new one.")
        token = AccessToken(int(fields["expires_at"]), int(fields["characters"] or 0) or None, fields["logins"] == "1")
        if token.is_counted:
            token = self._ledger.log_in(fields[0], token)
        return self.current(replace(self._callers[identity], token=token))


def _encode(key: str) -> bytes:
    return key.encode(errors="surrogatepass")


def _digest(key: str) -> str:
    return hashlib.sha256(_encode(key)).hexdigest()
