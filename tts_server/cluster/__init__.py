"""The service on Ray Serve. Ray's configuration names these two functions, so their paths are fixed."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from starlette.middleware import Middleware

from tts_server.cluster.proxy import Proxy
from tts_server.errors import require_extra

if TYPE_CHECKING:
    from ray.serve import Application


def build(args: Mapping[str, Any]) -> "Application":
    """The application. `args` holds settings, and `config` in it may name a TOML file of more."""
    require_extra("ray", "ray")
    from tts_server.cluster.application import application

    return application(args)


def proxy_middleware() -> list[Middleware]:
    """What Ray's proxies must run, by way of RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH."""
    return [Middleware(Proxy)]
