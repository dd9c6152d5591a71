"""The bridge, against a stand-in that follows https://www.twilio.com/docs/voice/media-streams/websocket-messages."""

import base64
import itertools
import json
from collections import deque

import pytest
from websockets.sync.client import connect

from testbed.server import eventually, free_port
from tests.samples.conftest import running_sample
from tests.support.hearing import decode
from tests.support.tones import assert_says, seconds_of, tones_in

pytestmark = pytest.mark.slow

STREAM_SID = "MZ" + "0" * 32
FRAME_BYTES = 160  # 20 ms.
# In G.711 mu-law, 0xFF is zero, and these two are about 8,000 and -8,000.
SILENCE, VOICE = b"\xff" * FRAME_BYTES, b"\xa0\x20" * (FRAME_BYTES // 2)
GREETING = "Thank you for calling. Your order has shipped, and it should arrive on Friday, with two lamps and a rug."
REPLY = "Of course. Is there anything else?"


class TwilioStandIn:
    """Twilio's side of a call. It buffers media, echoes a mark when it is reached, and echoes all of them on a clear.

    It has no clock: audio is played only when the test says so.
    """

    def __init__(self, socket):
        self.socket = socket
        self.buffer = deque()
        self._sequence, self._chunks = itertools.count(1), itertools.count(1)
        socket.send(json.dumps({"event": "connected", "protocol": "Call", "version": "1.0.0"}))
        audio = {"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1}
        self.send("start", streamSid=STREAM_SID, tracks=["inbound"], mediaFormat=audio, customParameters={})

    def send(self, event, **fields):
        number = str(next(self._sequence))
        self.socket.send(json.dumps({"event": event, "sequenceNumber": number, "streamSid": STREAM_SID, event: fields}))

    def caller_makes(self, frame, seconds):
        for chunk in itertools.islice(self._chunks, round(seconds * 50)):
            payload = base64.b64encode(frame).decode()
            self.send("media", track="inbound", chunk=str(chunk), timestamp=str(20 * chunk), payload=payload)

    def receive(self):
        """Take the bridge's next message, and return its kind."""
        message = json.loads(self.socket.recv(timeout=20))
        assert message.pop("streamSid") == STREAM_SID
        match message:
            case {"event": "media", "media": {"payload": payload}}:
                self.buffer.append(base64.b64decode(payload, validate=True))
            case {"event": "mark", "mark": {"name": str(name)}}:
                self.buffer.append(name)
            case _:
                assert message == {"event": "clear"}
                for name in (entry for entry in self.buffer if isinstance(entry, str)):
                    self.send("mark", name=name)
                self.buffer.clear()
        return message["event"]

    def fill(self, seconds):
        while sum(len(entry) for entry in self.buffer if isinstance(entry, bytes)) < seconds * 8_000:
            assert self.receive() != "clear"

    def play(self, seconds):
        """The samples that the caller hears in this time. The mark after the last of them is echoed too."""
        heard = b""
        while len(heard) < seconds * 8_000:
            while len(self.buffer) < 2:
                assert self.receive() != "clear"
            heard += self.buffer.popleft()
            self.send("mark", name=self.buffer.popleft())
        return decode(heard, "mulaw", 8_000)

    def caller_interrupts(self):
        self.caller_makes(VOICE, 0.2)
        while self.receive() != "clear":
            pass


def test_a_caller_interrupts_and_the_history_has_only_what_was_played(server):
    port = free_port()
    with (
        running_sample("twilio_bridge.py", server.ws_url, port) as bridge,
        connect(f"ws://127.0.0.1:{port}", proxy=None, max_queue=None) as socket,
    ):
        twilio = TwilioStandIn(socket)
        twilio.caller_makes(VOICE, 0.04)  # A click is no interruption.
        twilio.caller_makes(SILENCE, 1)
        heard = "Thank you for calling. Your order has"
        seconds = seconds_of(GREETING) * len(heard) / len(GREETING)  # Each character of a tone lasts as long.
        assert tones_in(twilio.play(seconds), GREETING) == [(GREETING, pytest.approx(seconds, abs=0.15))]
        twilio.fill(2)
        twilio.caller_interrupts()
        assert bridge.stdout.readline().startswith("Waiting for calls")
        assert bridge.stdout.readline() == f"agent: {heard}\n"
        twilio.caller_makes(SILENCE, 0.8)
        assert_says(twilio.play(seconds_of(REPLY)), REPLY)
        twilio.caller_interrupts()
        assert bridge.stdout.readline() == f"agent: {REPLY}\n"
        twilio.send("stop")
        list(socket)
        assert socket.close_code == 1000
    eventually(lambda: server.metric("tts_active_streams") == 0)
