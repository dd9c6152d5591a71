"""The API keys in force."""

import asyncio
import hashlib
import hmac
import logging
from collections.abc import Callable
from dataclasses import replace

from tts_server.callers import ANONYMOUS, Caller
from tts_server.errors import Conflict, InvalidSettings, Unauthorized
from tts_server.settings import Settings
from tts_server.tokens import Claim, Signer, claim_of

logger = logging.getLogger(__name__)


class Keyring:
    """Tells who is calling from their key or token."""

    def __init__(self, settings: Settings) -> None:
        self._take(settings)

    @property
    def is_open(self) -> bool:
        return not self._callers

    def authenticate(self, key: str | None) -> Caller:
        """`key` may be a token."""
        if self.is_open:
            return ANONYMOUS
        if not key:
            raise Unauthorized("This server needs an API key. Send it as 'Authorization: Bearer KEY'.")
        # Digests have one length, and every key is tried, so the time taken tells nothing.
        digest = _digest(key)
        if sum(hmac.compare_digest(digest, known) for known in self._callers):
            return self._callers[digest]
        if claim := claim_of(key):
            return self._bearer_of(key, claim)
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
        """Tells by a name whether whoever shows `key` may see its usage. Raises Unauthorized for a wrong key."""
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
        self._take(settings)
        logger.info("Reloaded the keys: %d named, %d in all.", len(settings.keys), len(self._callers))

    def _take(self, settings: Settings) -> None:
        callers = {secret: Caller(_digest(secret)) for secret in settings.api_keys}
        for name, key in settings.keys.items():
            limits = key.max_streams, key.characters_per_minute
            callers[key.secret] = Caller(_digest(key.secret), name, *limits, key.pronunciations, key.max_storage_gb)
        self._callers = {caller.identity: caller for caller in callers.values()}
        self._signers = {caller.identity: Signer(_encode(secret)) for secret, caller in callers.items()}
        self._metrics_digest = settings.metrics_key and _digest(settings.metrics_key)
        self._identities = {signer.id: identity for identity, signer in self._signers.items()}

    def _bearer_of(self, token: str, claim: Claim) -> Caller:
        identity = self._identities.get(claim.signer_id)
        if identity is None or not self._signers[identity].has_signed(token, claim):
            raise Unauthorized("The token is wrong, or its key has been removed. Get a new one.")
        return self.current(replace(self._callers[identity], expires_at=claim.expires_at))


def _encode(key: str) -> bytes:
    return key.encode(errors="surrogatepass")


def _digest(key: str) -> str:
    return hashlib.sha256(_encode(key)).hexdigest()
