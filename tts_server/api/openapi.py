"""The OpenAPI description: what FastAPI derives from the routes, completed so that a client can be generated."""

import re
from collections.abc import Iterator
from typing import Any

from fastapi.routing import APIRoute

JsonSchema = dict[str, Any]

_SCHEMAS = "#/components/schemas/"
_ANY_FILE = "application/octet-stream"
_FILE_TYPES = (_ANY_FILE, "audio/", "image/", "application/zip", "application/x-ndjson")
_KEY_SCHEME = {"type": "http", "scheme": "bearer", "description": "An API key or a token, if the server has keys."}


def operation_name(route: APIRoute) -> str:
    return route.name


def completed(description: JsonSchema, open_paths: re.Pattern[str]) -> JsonSchema:
    """FastAPI's description, changed in place. `open_paths` matches the paths that need no key."""
    schemas = description["components"]["schemas"]
    description["components"]["securitySchemes"] = {"key": _KEY_SCHEME}
    for path, operations in description["paths"].items():
        for operation in operations.values():
            operation["security"] = [{"key": []}, {}] if open_paths.fullmatch(path) else [{"key": []}]
            _complete_request(operation, schemas)
            _complete_replies(operation["responses"])
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    return description


def _complete_request(operation: JsonSchema, schemas: dict[str, JsonSchema]) -> None:
    """Move each default into its description, and give each model a name.

    A generated client would send every default, and so override those of the voice, the key and the server.
    """
    bodies = operation.get("requestBody", {}).get("content", {}).values()
    for part in _schemas_in([each["schema"] for each in (*operation.get("parameters", ()), *bodies)]):
        if (default := part.pop("default", None)) not in (None, {}, []):
            shown = str(default).lower() if isinstance(default, bool) else default
            part["description"] = f"{part.get('description', '')} Default: {shown}.".lstrip()
        if "properties" in part and "title" in part:
            name = part["title"] = part["title"].lstrip("_")
            schemas[name] = part.copy()
            part.clear()
            part["$ref"] = _SCHEMAS + name


def _schemas_in(schemas: list[JsonSchema]) -> Iterator[JsonSchema]:
    """These schemas, each after those within it."""
    for schema in schemas:
        items = [schema["items"]] if "items" in schema else []
        yield from _schemas_in([*schema.get("properties", {}).values(), *schema.get("anyOf", ()), *items])
        yield schema


def _complete_replies(replies: dict[str, JsonSchema]) -> None:
    replies.pop("422", None)  # FastAPI's own, in place of which a wrong request gets 400.
    for reply in replies.values():
        content = reply.get("content", {})
        if any(kind.startswith(_FILE_TYPES) for kind in content):
            # Generators take the first type that they know, and know none of these.
            reply["content"] = content = {_ANY_FILE: {}, **content}
        for kind, media in content.items():
            if kind != "application/json":
                media["schema"] = {"type": "string", **({"format": "binary"} if kind.startswith(_FILE_TYPES) else {})}
