"""Short-lived tokens. Each is signed by its key, so nothing is stored and any replica can check it."""

import hmac
import re
from dataclasses import dataclass

_TOKEN = re.compile(r"tts-token\.([0-9a-f]{16})\.([0-9]{1,12})\.[0-9a-f]{32}")


@dataclass(frozen=True)
class Claim:
    """What a token says of itself, before its signature is checked."""

    signer_id: str
    expires_at: int


def claim_of(text: str) -> Claim | None:
    match = _TOKEN.fullmatch(text)
    return Claim(match[1], int(match[2])) if match else None


class Signer:
    """Makes and checks the tokens of one key."""

    def __init__(self, secret: bytes) -> None:
        # The secret is the message: HMAC would turn a long key into its SHA-256, which the job store holds.
        self._key = hmac.digest(b"tts-server tokens", secret, "sha256")
        self.id = self._sign("id")[:16]

    def token(self, expires_at: int) -> str:
        body = f"tts-token.{self.id}.{expires_at}"
        return f"{body}.{self._sign(body)[:32]}"

    def has_signed(self, token: str, claim: Claim) -> bool:
        return hmac.compare_digest(token, self.token(claim.expires_at))

    def _sign(self, text: str) -> str:
        return hmac.digest(self._key, text.encode(), "sha256").hex()
