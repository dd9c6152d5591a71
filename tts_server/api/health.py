"""The routes of the health probes and of the metrics."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel

from tts_server.api.errors import documented
from tts_server.api.middleware import presented_key
from tts_server.api.transport.requests import service_of
from tts_server.engines.base import ServiceState
from tts_server.errors import NotReady

router = APIRouter()


class HealthStatus(BaseModel):
    """The reply to a probe."""

    stage: ServiceState
    engine: str


@router.get("/health", responses=documented(503))
async def health(request: Request) -> HealthStatus:
    """200 while the process is worth keeping, loading included."""
    service = service_of(request)
    if service.state is ServiceState.FAILED:
        raise NotReady("The engine has failed, and the server is about to exit.", stage=service.state)
    return HealthStatus(stage=service.state, engine=service.engine.name)


@router.get("/ready", responses=documented(503))
async def ready(request: Request) -> HealthStatus:
    """200 only when a new caller would be spoken to."""
    service = service_of(request)
    service.check_ready()
    return HealthStatus(stage=service.state, engine=service.engine.name)


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}, **documented(401)})
async def metrics(request: Request) -> Response:
    """Prometheus metrics. The usage of a key is shown only to that key and to metrics_key."""
    service = service_of(request)
    text = service.metrics.as_text(service.keys.may_see_figures(presented_key(request.headers)))
    return Response(text, media_type=CONTENT_TYPE_LATEST)
