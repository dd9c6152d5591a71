"""The routes at which other vendors' SDKs fetch a token for a browser. Each also takes our `max_characters`."""

import math
from dataclasses import replace
from typing import Annotated, Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from tts_server.api.dialects import cartesia, deepgram, elevenlabs, openai
from tts_server.api.dialects.base import Dialect, ForeignModel
from tts_server.api.dialects.cartesia.messages import CartesiaErrorBody
from tts_server.api.dialects.elevenlabs.messages import ElevenLabsErrorBody
from tts_server.api.dialects.native.tokens import (
    DEFAULT_TTL,
    MAX_TTL,
    Budget,
    Lifetime,
    issue_token,
    optional_json_body,
    read_optional_json,
    token_router,
)
from tts_server.errors import InvalidInput

ELEVENLABS_TTL = 900
OPENAI_TTL = 600

_cartesia = token_router(CartesiaErrorBody)
_deepgram = token_router(deepgram.DeepgramErrorBody)
_elevenlabs = token_router(ElevenLabsErrorBody)
_openai = token_router(openai.OpenAIErrorBody)


class _Budgeted(ForeignModel):
    max_characters: Budget | None = None


class BareToken(BaseModel):
    """A token, as Cartesia and ElevenLabs give it."""

    token: str


class _Grants(ForeignModel):
    tts: bool | None = None


class AccessTokenRequest(_Budgeted):
    """Cartesia's request for a token."""

    expires_in: Lifetime | None = None
    grants: _Grants | None = None


@_cartesia.post("/access-token", tags=["Cartesia"], openapi_extra=optional_json_body(AccessTokenRequest))
async def create_access_token(request: Request) -> BareToken:
    """A short-lived token for speech."""
    body = await read_optional_json(request, AccessTokenRequest)
    if body.grants and not body.grants.tts:
        raise InvalidInput('A token here is for speech. Send "grants": {"tts": true}.', field="grants")
    return BareToken(token=issue_token(request, body.expires_in or DEFAULT_TTL, body.max_characters).token)


class GrantRequest(_Budgeted):
    """Deepgram's request for a token."""

    ttl_seconds: Annotated[float, Field(ge=1, le=MAX_TTL)] | None = None


class GrantReply(BaseModel):
    """A token, as Deepgram gives it."""

    access_token: str
    expires_in: int


@_deepgram.post("/v1/auth/grant", tags=["Deepgram"], openapi_extra=optional_json_body(GrantRequest))
async def grant_token(request: Request) -> GrantReply:
    """A short-lived token for speech."""
    body = await read_optional_json(request, GrantRequest)
    # Deepgram's own default of 30 s is only for logging in. Here an open socket ends with its token.
    ttl = math.floor(body.ttl_seconds or DEFAULT_TTL)
    return GrantReply(access_token=issue_token(request, ttl, body.max_characters).token, expires_in=ttl)


@_elevenlabs.post("/v1/single-use-token/{token_type}", tags=["ElevenLabs"])
async def create_single_use_token(
    request: Request, token_type: Literal["tts_websocket"], max_characters: Budget | None = None
) -> BareToken:
    """A token that opens one socket, and lasts for 15 minutes."""
    return BareToken(token=issue_token(request, ELEVENLABS_TTL, max_characters, is_single_use=True).token)


class _ExpiresAfter(ForeignModel):
    seconds: Lifetime = OPENAI_TTL


class SecretSession(ForeignModel):
    """The kind of session that a token is for. Its other settings go in a session.update on the socket."""

    type: Literal["realtime"] = "realtime"


class ClientSecretRequest(_Budgeted):
    """OpenAI's request for a token."""

    expires_after: _ExpiresAfter | None = None
    session: SecretSession | None = None


class ClientSecretReply(BaseModel):
    """A token, as OpenAI gives it."""

    value: str
    expires_at: int
    session: SecretSession = SecretSession()


@_openai.post("/v1/realtime/client_secrets", tags=["OpenAI"], openapi_extra=optional_json_body(ClientSecretRequest))
async def create_client_secret(request: Request) -> ClientSecretReply:
    """A short-lived token for speech."""
    body = await read_optional_json(request, ClientSecretRequest)
    issued = issue_token(request, (body.expires_after or _ExpiresAfter()).seconds, body.max_characters)
    return ClientSecretReply(value=issued.token, expires_at=issued.expires_at)


def _in_dialect(dialect: Dialect, router: APIRouter, prefix: str) -> Dialect:
    return replace(dialect, router=router, prefixes=(prefix,), open_paths=())


DIALECTS = (
    _in_dialect(cartesia.DIALECT, _cartesia, "/access-token"),
    _in_dialect(deepgram.DIALECT, _deepgram, "/v1/auth/"),
    _in_dialect(elevenlabs.DIALECT, _elevenlabs, "/v1/single-use-token"),
    _in_dialect(openai.DIALECT, _openai, "/v1/realtime/client_secrets"),
)
