"""`POST /v1/tokens`: a stand-in for a key, which may be handed to a browser."""

import math
import time

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from tts_server.api.errors import documented
from tts_server.api.transport.requests import json_body, read_json, service_of
from tts_server.errors import Forbidden

router = APIRouter()


class TokenRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    ttl_seconds: int = Field(default=300, ge=1, le=3600, description="For how long the token can log in.")


class TokenReply(BaseModel):
    token: str
    expires_at: int = Field(description="Unix time.")


async def refuse_tokens(request: Request) -> None:
    """A dependency of the routes that need the key itself."""
    if request.state.caller.has_token:
        raise Forbidden("A token is for speech alone. Use the API key for jobs and tokens.", code="token_not_allowed")


@router.post(
    "/v1/tokens",
    openapi_extra={"requestBody": {**json_body(TokenRequest)["requestBody"], "required": False}},
    responses=documented(400, 401, 403, 408, 409, 413),
)
async def create_token(request: Request, response: Response) -> TokenReply:
    """A short-lived token that works wherever the caller's key does, for speech alone."""
    body = await read_json(request, TokenRequest) if await request.body() else TokenRequest()
    expires_at = math.ceil(time.time()) + body.ttl_seconds
    response.headers["Cache-Control"] = "no-store"
    return TokenReply(token=service_of(request).keys.token_for(request.state.caller, expires_at), expires_at=expires_at)
