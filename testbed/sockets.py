"""A plain client of WS /v1/stream."""

import json
from contextlib import contextmanager
from dataclasses import dataclass, field

from websockets.sync.client import connect


@dataclass
class Reply:
    messages: list = field(default_factory=list)
    audio: bytes = b""

    @property
    def done(self):
        return self.messages[-1]

    def of_type(self, kind):
        return [message for message in self.messages if message["type"] == kind]


class StreamClient:
    def __init__(self, socket, timeout):
        self.socket = socket
        self.timeout = timeout

    def send(self, type, **fields):
        self.socket.send(json.dumps({"type": type, **fields}))

    def receive(self):
        message = self.socket.recv(self.timeout)
        return message if isinstance(message, bytes) else json.loads(message)

    def until(self, kind):
        """All that comes up to the next message of this type."""
        reply = Reply()
        while not reply.messages or reply.messages[-1]["type"] != kind:
            message = self.receive()
            if isinstance(message, bytes):
                reply.audio += message
            else:
                reply.messages.append(message)
        return reply

    def until_audio(self):
        while not isinstance(self.receive(), bytes):
            pass

    def speak(self, text, **fields):
        self.send("speak", text=text, **fields)
        return self.until("done")


@contextmanager
def stream_client(server, timeout=60, **options):
    with connect(f"{server.ws_url}/v1/stream", **{"close_timeout": 0.2, "max_queue": None, **options}) as socket:
        yield StreamClient(socket, timeout)
