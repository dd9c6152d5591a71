"""The log line and the count for each error that a client is given. Neither holds anything that the client wrote."""

import logging
from collections.abc import Iterator
from typing import Any, NamedTuple
from weakref import WeakSet

from starlette.routing import Match
from starlette.types import Scope

from tts_server.api.errors import status_of
from tts_server.auth import Caller
from tts_server.engines.base import ServiceState
from tts_server.errors import NotReady, TTSError
from tts_server.speech.metrics import Metrics

logger = logging.getLogger(__name__)

NO_ROUTE = "other"
NO_KEY = "-"
# A probe that fails has its answer, and is no refusal.
PROBE_ROUTES = ("/health", "/ready")
_STARTING = (ServiceState.DOWNLOADING, ServiceState.LOADING, ServiceState.WARMING_UP)

_reported: WeakSet[TTSError] = WeakSet()
"""An error may pass several places that report it, as when it ends a turn and then closes the socket."""


class RefusalReporter(NamedTuple):
    """The reporter of the errors on one route."""

    metrics: Metrics
    route: str
    """The route's pattern. A path may hold a job's id or anything else, and so would make labels without end."""

    def report(self, error: TTSError, caller: Caller | None, request_id: str, *, logs: bool = True) -> None:
        """Log the error, and count it if it is a refusal and no failure of the server's."""
        if error in _reported or self.route in PROBE_ROUTES:
            return
        _reported.add(error)
        key, is_refusal = caller.name if caller else NO_KEY, status_of(error) < 500 or isinstance(error, NotReady)
        if is_refusal:
            self.metrics.count_refusal(error, key, self.route)
        # During the start, scripts watch the log for the word "ready", which is also in the code not_ready.
        if not logs or (isinstance(error, NotReady) and error.stage in _STARTING):
            return
        fields = {"request_id": request_id, "key": key, "route": self.route, "error": error.code}
        outcome = "refused" if is_refusal else "failed"
        logger.info(
            "%s: %s (%s) on %s, key %s", request_id, outcome, error.code, self.route, key, extra={"fields": fields}
        )


def report_error(scope: Scope, error: TTSError) -> None:
    """Report the error that ends an HTTP request or a socket's handshake."""
    state = scope["state"]
    RefusalReporter(scope["app"].state.service.metrics, route_of(scope)).report(
        error, state.get("caller"), state["request_id"]
    )


def route_of(scope: Scope) -> str:
    """The pattern of a request's route, also if the request is refused before it is routed."""
    matches = [(route.matches(dict(scope))[0], route.path) for route in _routes_in(scope["app"])]
    best_first = (path for wanted in (Match.FULL, Match.PARTIAL) for match, path in matches if match is wanted)
    return next(best_first, NO_ROUTE)


def _routes_in(router: Any) -> Iterator[Any]:
    """Newer releases of FastAPI keep an included router whole, where older ones copy its routes."""
    for route in router.routes:
        yield from _routes_in(route.original_router) if hasattr(route, "original_router") else [route]
