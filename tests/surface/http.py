"""The fields and headers of HTTP requests and replies, and the metrics."""

import json

from prometheus_client.parser import text_string_to_metric_families

from tests.jobs.support import job_on
from tests.surface.lines import KEY, field_lines

ELEVENLABS = "/v1/text-to-speech/{voice_id}"
PLAIN_HEADERS = {
    "accept-ranges", "connection", "content-length", "content-type", "date", "etag", "last-modified", "server",
    "transfer-encoding", "vary",
}  # fmt: skip


def http_surface(server):
    yield from _schema(server.http.get("/openapi.json").json())
    yield from _lists(server.http)
    yield from _speech(server.http)
    yield from _jobs(server)
    yield from _metrics(server.http.get("/metrics").text)
    for header in ("x-api-key", "xi-api-key"):
        headers = {"Authorization": "", header: KEY}
        if server.http.post("/v1/synthesize", json={"text": "Hi."}, headers=headers).is_success:
            yield f"key header {header}"


def header_lines(label, response):
    return {f"header {label} {name}" for name in response.headers if name not in PLAIN_HEADERS}


def reply_lines(label, response):
    media_type = response.headers["content-type"].partition(";")[0] if response.raise_for_status().content else "empty"
    yield f"reply {label} is {response.status_code} {media_type}"
    yield from header_lines(label, response)
    if media_type.endswith("json"):
        for line in response.iter_lines():
            yield from field_lines(f"reply {label}", json.loads(line))
    elif media_type == "text/event-stream":
        for event in (json.loads(line.removeprefix("data:")) for line in response.iter_lines() if line):
            yield from field_lines(f"reply {label} {event['type']}", event)


def _lists(http):
    for path in ("/health", "/ready", "/v1/voices", "/v2/voices", "/v1/models", "/v1/audio/voices", "/v1/audio/models"):
        yield from reply_lines(f"GET {path}", http.get(path))
    yield from reply_lines("GET /v1/models (xi-api-key)", http.get("/v1/models", headers={"xi-api-key": KEY}))


def _speech(http):
    endings = ("", "/stream", "/with-timestamps", "/stream/with-timestamps")
    for route in ("/v1/synthesize", "/v1/text", *(ELEVENLABS + ending for ending in endings)):
        yield from reply_lines(f"POST {route}", http.post(route.format(voice_id="tara"), json={"text": "Hi."}))
    for route in (f"/v1/text-to-dialogue{ending}" for ending in endings):
        yield from reply_lines(f"POST {route}", http.post(route, json={"inputs": [{"text": "Hi.", "voice_id": "leo"}]}))
    timed = http.post("/v1/synthesize", json={"text": "Hi.", "timestamps": True})
    yield from reply_lines("POST /v1/synthesize (timestamps)", timed)
    for label, fields in (("", {}), (" (sse)", {"stream_format": "sse"})):
        yield from reply_lines(
            f"POST /v1/audio/speech{label}", http.post("/v1/audio/speech", json={"input": "Hi.", **fields})
        )


def _jobs(server):
    http = server.http
    created = http.post("/v1/jobs", json={"text": "A runaway.", "timestamps": True})
    yield from reply_lines("POST /v1/jobs", created)
    truncated, failed = created.headers["location"], http.post("/v1/jobs", content="Mute.").headers["location"]
    for job in (truncated, failed):
        job_on(server, job)
        yield from reply_lines("GET /v1/jobs/{id}", http.get(job))
    yield from reply_lines("GET /v1/jobs/{id}/audio", http.get(f"{truncated}/audio"))
    yield from reply_lines("GET /v1/jobs/{id}/words", http.get(f"{truncated}/words"))
    for format in ("srt", "vtt"):
        yield from reply_lines("GET /v1/jobs/{id}/captions", http.get(f"{truncated}/captions?format={format}"))
    yield from reply_lines("DELETE /v1/jobs/{id}", http.delete(truncated))
    yield from _books(server)


def _books(server):
    http, text = server.http, "# One\n\n# Two"
    yield from reply_lines("POST /v1/jobs/preview", http.post("/v1/jobs/preview", content=text))
    job_on(server, job := http.post("/v1/jobs", content=text).headers["location"])
    for route in ("", "/segments", "/segments/{index}/audio", "/chapters/{index}/audio"):
        yield from reply_lines(f"GET /v1/jobs/{{id}}{route}", http.get(job + route.format(index=0)))
    yield from reply_lines("GET /v1/jobs", http.get("/v1/jobs?limit=1"))


def _metrics(exposition):
    for family in text_string_to_metric_families(exposition):
        if family.name.startswith("tts_") and not family.name.endswith("_created"):
            yield f"metric {family.name}"
            if family.type != "gauge":
                yield f"metric {family.name} is a {family.type}"
            for sample in family.samples:
                labels = {name: value for name, value in sample.labels.items() if name != "le"}
                yield from (f"metric {family.name} {name}={value}" for name, value in labels.items())


def _schema(openapi):
    """The fields that each route takes, and the values of each field that has a fixed set of them."""
    for route, methods in openapi["paths"].items():
        for method, operation in methods.items():
            label = f"{method.upper()} {route}"
            query = {each["name"]: each["schema"] for each in operation.get("parameters", []) if each["in"] == "query"}
            parts = [(f"query {label}", {"properties": query})]
            for media_type, body in operation.get("requestBody", {}).get("content", {}).items():
                parts.append((f"request {label} {media_type}", body["schema"]))
            for part, schema in parts:
                for path, field in _fields(openapi, schema):
                    yield f"{part} {path}"
                    yield from _choices(path, field)
            reply = operation["responses"].get("200", {}).get("content", {}).get("application/json", {})
            for path, field in _fields(openapi, reply.get("schema", {})):
                yield from _choices(path, field)


def _fields(openapi, schema):
    for form in _forms(openapi, schema):
        for name, field in form.get("properties", {}).items():
            yield from ((name, each) for each in _forms(openapi, field))
            yield from ((f"{name}.{path}", inner) for path, inner in _fields(openapi, field))


def _forms(openapi, schema):
    if "$ref" in schema:
        return _forms(openapi, openapi["components"]["schemas"][schema["$ref"].rpartition("/")[2]])
    return [form for choice in schema.get("anyOf", []) for form in _forms(openapi, choice)] or [schema]


def _choices(path, field):
    return (f"choice {path} {value}" for value in field.get("enum", []))
