"""The API keys in force."""

import hashlib
import hmac

from tts_server.callers import ANONYMOUS, Caller
from tts_server.errors import Unauthorized
from tts_server.settings import Settings


class Keyring:
    def __init__(self, settings: Settings) -> None:
        self._callers = {caller.identity: caller for caller in map(Caller, map(_digest, settings.api_keys))}

    @property
    def is_open(self) -> bool:
        return not self._callers

    def authenticate(self, key: str | None) -> Caller:
        if self.is_open:
            return ANONYMOUS
        if not key:
            raise Unauthorized("This server needs an API key. Send it as 'Authorization: Bearer KEY'.")
        # Digests have one length, and every key is tried, so the time taken tells nothing.
        digest = _digest(key)
        if not sum(hmac.compare_digest(digest, known) for known in self._callers):
            raise Unauthorized("The API key is wrong. Use one of the server's api_keys.")
        return self._callers[digest]

    def current(self, caller: Caller) -> Caller:
        """The present name and limits of someone who logged in earlier. A socket may outlive its key."""
        if caller == ANONYMOUS:
            return caller
        if caller.identity not in self._callers:
            raise Unauthorized("The API key has been removed from this server. Connect again with another.")
        return self._callers[caller.identity]

    def owner(self, identity: str) -> Caller:
        """The caller behind a stored job, also if their key has since been removed."""
        return self._callers.get(identity, Caller(identity) if identity else ANONYMOUS)


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()
