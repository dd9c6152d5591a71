"""`POST /v1/tokens`, and what other vendors' token routes share with it."""

import math
import time
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from tts_server.api.errors import ErrorBody, documented
from tts_server.api.transport.requests import json_body, read_json, service_of
from tts_server.auth import MAX_TOKEN_CHARACTERS, AccessToken
from tts_server.errors import Forbidden
from tts_server.speech.options import Model

DEFAULT_TTL = 300
MAX_TTL = 3_600

Lifetime = Annotated[int, Field(ge=1, le=MAX_TTL, description="The seconds for which the token works.")]
Budget = Annotated[int, Field(ge=1, le=MAX_TOKEN_CHARACTERS, description="The characters that it may speak in all.")]


class TokenRequest(BaseModel):
    """A request for a token: a stand-in for a key, which may be handed to a browser."""

    model_config = ConfigDict(extra="forbid", strict=True)

    ttl_seconds: Lifetime = DEFAULT_TTL
    max_characters: Budget | None = None


class TokenReply(BaseModel):
    """A token, and when it expires."""

    token: str
    expires_at: int = Field(description="Unix time.")


async def refuse_tokens(request: Request) -> None:
    """A dependency of the routes that need the key itself."""
    if request.state.caller.token:
        raise Forbidden("A token is for speech alone. Use the API key for jobs and tokens.", code="token_not_allowed")


async def _forbid_caching(response: Response) -> None:
    response.headers["Cache-Control"] = "no-store"


def token_router(error_body: type[BaseModel] = ErrorBody) -> APIRouter:
    """A router for routes that make tokens."""
    return APIRouter(
        dependencies=[Depends(refuse_tokens), Depends(_forbid_caching)],
        responses=documented(400, 401, 403, 408, 409, 413, body=error_body),
    )


def optional_json_body(model: type[BaseModel]) -> dict[str, Any]:
    """The `openapi_extra` of a route that calls `read_optional_json`."""
    return {"requestBody": {**json_body(model)["requestBody"], "required": False}}


async def read_optional_json(request: Request, model: type[Model]) -> Model:
    return await read_json(request, model) if await request.body() else model()


def issue_token(request: Request, ttl: int, max_characters: int | None, *, is_single_use: bool = False) -> TokenReply:
    token = AccessToken(math.ceil(time.time()) + ttl, max_characters, is_single_use)
    text = service_of(request).keys.token_for(request.state.caller, token)
    return TokenReply(token=text, expires_at=token.expires_at)


router = token_router()


@router.post("/v1/tokens", openapi_extra=optional_json_body(TokenRequest))
async def create_token(request: Request) -> TokenReply:
    """A short-lived token that works wherever the caller's key does, for speech alone."""
    body = await read_optional_json(request, TokenRequest)
    return issue_token(request, body.ttl_seconds, body.max_characters)
