"""The messages of the native, ElevenLabs and Wyoming sockets, in both directions."""

import json
import socket
from contextlib import suppress
from urllib.parse import urlencode

from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.support.stream_client import stream_client
from tests.surface.lines import AUTHORIZED, KEY, TOO_LONG, WRONG, field_lines

OPTIONS = {
    "voice": "leo", "speed": 1.0, "seed": 1, "temperature": 0.5, "top_p": 0.9, "repetition_penalty": 1.2,
    "format": "pcm", "sample_rate": 24_000, "normalize_text": False, "trim_silence": False,
    "language": "en", "timestamps": True, "takes": 1, "cast": {"Ann": "mia"}, "dialogue_voice": "mia",
}  # fmt: skip
NATIVE_MESSAGES = {
    "speak": {"id": 1, "text": "Hi.", **OPTIONS},
    "start": {"id": 1, **OPTIONS},
    "text": {"id": 0, "text": "Hi.", "voice": "leo", "speed": 1.5},
    "flush": {"id": 0},
    "end": {"id": 0},
    "cancel": {"id": 0, "played_ms": 10},
}
ELEVENLABS_QUERY = {
    "output_format": "pcm_24000", "auto_mode": "true", "inactivity_timeout": 60, "seed": 1,
    "apply_text_normalization": "off",
}  # fmt: skip
ONE_TEXT = {"text": "Hi. ", "flush": True, "voice_settings.speed": 1.0}
MANY_TURNS = {**ONE_TEXT, "context_id": "a", "contextId": "a", "close_context": True, "close_socket": True}
TIMEOUT = 20


def socket_surface(server):
    yield from _native_messages_taken(server)
    yield from _native_messages_sent(server)
    yield from _elevenlabs(server, "stream-input", ONE_TEXT, ending={"text": ""})
    yield from _elevenlabs(server, "multi-stream-input", MANY_TURNS, ending={"close_socket": True})
    yield from _elevenlabs_errors(server)
    yield from _wyoming(server)


def _native_messages_taken(server):
    with stream_client(server, TIMEOUT) as client:

        def is_taken(kind, fields):
            client.send("start", id=0)
            client.send(kind, **fields)
            client.send("cancel")
            client.send("cancel", id="last")
            messages = []
            while not messages or messages[-1].get("id") != "last":
                messages += client.until("cancelled").messages
            return not any("error" in (message["type"], message.get("reason")) for message in messages)

        client.send("auth", key=KEY)
        for kind, fields in NATIVE_MESSAGES.items():
            if is_taken(kind, fields):
                read = (name for name in fields if not is_taken(kind, {**fields, name: WRONG}))
                yield from (f"socket native takes {kind} {name}" for name in read)
        yield "socket native takes auth key"


def _native_messages_sent(server):
    with stream_client(server, TIMEOUT, additional_headers=AUTHORIZED) as client:
        messages = [message for text in ("Hi.", "A runaway.", "") for message in client.speak(text).messages]
        messages += client.speak("Hi.", timestamps=True).messages
        client.send("start")
        client.send("cancel")
        messages += client.until("cancelled").messages
        for kind in ("shout", "end"):
            client.send(kind, id="unknown")
            messages += client.until("error").messages
    for message in messages:
        yield from field_lines(f"socket native sends {message['type']}", message)
        if "reason" in message:
            yield f"socket native sends done reason = {message['reason']}"
        if "code" in message:
            yield f"error native socket {message['code']}"


def _elevenlabs(server, route, fields, ending):
    label = f"socket elevenlabs {route}"

    def is_taken(*messages, **options):
        try:
            frames = _elevenlabs_frames(server, route, *messages, ending, **options)
        except InvalidStatus:
            return False
        return not any("error" in frame for frame in frames)

    def message(path, value):
        outer, _, inner = path.partition(".")
        return {"text": "Hi. ", outer: {inner: value} if inner else value}

    for path, value in fields.items():
        if is_taken(message(path, value)) and not is_taken(message(path, WRONG)):
            yield f"{label} takes {path}"
    for name, key in (("xi-api-key", KEY), ("xi_api_key", KEY), ("authorization", f"Bearer {KEY}")):
        if is_taken({"text": " ", name: key}, headers=None):
            yield f"{label} takes {name}"
    for name, value in ELEVENLABS_QUERY.items():
        if is_taken({"text": " "}, **{name: value}) and not is_taken({"text": " "}, **{name: WRONG}):
            yield f"{label} query {name}"
    for text in ("Hi. ", "A runaway. ", TOO_LONG):
        for frame in _elevenlabs_frames(server, route, {"text": text, "flush": True}, ending):
            yield from field_lines(f"{label} sends", frame)
            if "finishReason" in frame:
                yield f"{label} sends finishReason = {frame['finishReason']}"


def _elevenlabs_errors(server):
    crowd = [{"text": " ", "context_id": str(number)} for number in range(33)]
    frames = _elevenlabs_frames(server, "multi-stream-input", *crowd, {"close_socket": True})
    frames += _elevenlabs_frames(server, "stream-input", {"text": TOO_LONG})
    frames += _elevenlabs_frames(server, "stream-input", inactivity_timeout=0.01)
    return (f"error elevenlabs socket {frame['code']} {frame['error']}" for frame in frames if "error" in frame)


def _elevenlabs_frames(server, route, *messages, headers=AUTHORIZED, **query):
    """All that the server sends until it closes the socket."""
    url = f"{server.ws_url}/v1/text-to-speech/tara/{route}?{urlencode({'output_format': 'pcm_24000', **query})}"
    frames = []
    with connect(url, additional_headers=headers, max_queue=None) as client, suppress(ConnectionClosed):
        with suppress(ConnectionClosed):
            for message in messages:
                client.send(json.dumps(message))
        while True:
            frames.append(json.loads(client.recv(TIMEOUT)))
    return frames


def _wyoming(server):
    def answer(*events):
        return _wyoming_events(server, events)

    def is_spoken(events):
        kinds = [kind for kind, _ in answer(*events)]
        return "audio-chunk" in kinds and "error" not in kinds

    def whole(**fields):
        return [("synthesize", {"text": "Hi.", **fields})]

    def streamed(text="Hi.", **fields):
        return [("synthesize-start", fields), ("synthesize-chunk", {"text": text}), ("synthesize-stop", {})]

    for text_in, voice_in, events in (
        ("synthesize", "synthesize", whole),
        ("synthesize-chunk", "synthesize-start", streamed),
    ):
        if is_spoken(events()) and not is_spoken(events(text=WRONG)):
            yield f"socket wyoming takes {text_in} text"
        for name, value in (("name", "leo"), ("language", "en")):
            if is_spoken(events(voice={name: value})) and not is_spoken(events(voice={name: WRONG})):
                yield f"socket wyoming takes {voice_in} voice.{name}"
    answers = {"describe": answer(("describe", {})), "synthesize-stop": answer(*streamed())}
    yield from (f"socket wyoming takes {kind}" for kind, events in answers.items() if events[-1][0] != "error")
    faults = answer(("synthesize-stop", {})) + answer(*whole(text="A runaway."))
    for kind, data in (*answers["describe"], *answers["synthesize-stop"], *faults):
        yield f"socket wyoming sends {kind}"
        yield from field_lines(f"socket wyoming sends {kind}", _filled(data))
        if kind == "error":
            yield f"error wyoming {data['code']}"


def _wyoming_events(server, events):
    """Send these (type, data) pairs, and read up to the end of the answer to the last."""
    last = {"describe": "info", "synthesize": "audio-stop", "synthesize-stop": "synthesize-stopped"}[events[-1][0]]
    answers = []
    with socket.create_connection(("127.0.0.1", server.wyoming_port), TIMEOUT) as client, client.makefile("rb") as wire:
        client.sendall("".join(json.dumps({"type": kind, "data": data}) + "\n" for kind, data in events).encode())
        while not (answers and answers[-1][0] == last) and (line := wire.readline()):
            header = json.loads(line)
            answers.append((header["type"], json.loads(wire.read(header.get("data_length") or 0) or "{}")))
            wire.read(header.get("payload_length") or 0)
    return answers


def _filled(value):
    """Without the empty fields, which are the wyoming package's own and grow with its releases."""
    if isinstance(value, dict):
        return {name: _filled(inner) for name, inner in value.items() if inner not in (None, [])}
    return [_filled(inner) for inner in value] if isinstance(value, list) else value
