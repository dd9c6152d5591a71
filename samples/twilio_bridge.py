"""A telephone agent on Twilio Media Streams, which stops talking when the caller speaks.

[API_KEY=my-key] python samples/twilio_bridge.py [ws://127.0.0.1:8000] [8080]

Put the port behind a public address with TLS, and have your Twilio number answer with this TwiML:

    <Response><Connect><Stream url="wss://YOUR-ADDRESS/"/></Connect></Response>

It prints each turn as far as the caller heard it. Put in your own `reply_to` and `CallerVoice`, and check the header
X-Twilio-Signature before they cost you anything.
"""

import asyncio
import base64
import json
import os
import sys
from functools import partial
from statistics import mean

from websockets.asyncio.client import connect
from websockets.asyncio.server import serve

BYTES_PER_MS = 8  # Twilio's audio is 8 kHz mu-law, both ways.
GREETING = "Thank you for calling. Your order has shipped, and it should arrive on Friday, with two lamps and a rug."


def reply_to(history):
    """Stands in for speech recognition and a chat model."""
    return "Of course. Is there anything else?" if history else GREETING


class CallerVoice:
    """Stands in for a voice activity detector. It goes by loudness, and passes over clicks and short pauses."""

    def __init__(self):
        self.is_speaking = False
        self._contrary_ms = 0

    def changes_with(self, mulaw):
        is_loud = mean(~byte & 0x7F for byte in mulaw) > 40  # These seven bits are a sample's level, from 0 to 127.
        self._contrary_ms = 0 if is_loud == self.is_speaking else self._contrary_ms + len(mulaw) / BYTES_PER_MS
        if self._contrary_ms < (700 if self.is_speaking else 100):
            return False
        self.is_speaking, self._contrary_ms = is_loud, 0
        return True


class Call:
    """One call, between Twilio's socket and the server's. Twilio echoes a mark when the audio before it has played."""

    def __init__(self, twilio, tts):
        self.twilio, self.tts = twilio, tts
        self.stream_sid = None
        self.caller = CallerVoice()
        self.history = []
        self.turn = 0
        self.played_ms = 0

    async def hear_twilio(self):
        async for frame in self.twilio:
            match json.loads(frame):
                case {"event": "start", "streamSid": stream_sid}:
                    self.stream_sid = stream_sid
                    await self.speak()
                case {"event": "media", "media": {"payload": payload}}:
                    if self.caller.changes_with(base64.b64decode(payload)):
                        await (self.stop_speaking() if self.caller.is_speaking else self.speak())
                case {"event": "mark", "mark": {"name": name}}:
                    turn, sent_ms = map(int, name.split())
                    if turn == self.turn:  # A clear also echoes marks, of audio that was never played.
                        self.played_ms = sent_ms
                case {"event": "stop"}:
                    return

    async def hear_tts(self):
        turn, sent_ms = None, 0
        async for frame in self.tts:
            match frame if isinstance(frame, bytes) else json.loads(frame):
                case {"type": "started", "id": turn}:
                    sent_ms = 0
                case bytes() if turn == self.turn:  # An interrupted turn's audio may still be on its way.
                    sent_ms += len(frame) // BYTES_PER_MS
                    await self.tell_twilio("media", media={"payload": base64.b64encode(frame).decode()})
                    await self.tell_twilio("mark", mark={"name": f"{turn} {sent_ms}"})
                case {"type": "cancelled", "heard_text": heard}:
                    self.history.append(heard)
                    print(f"agent: {heard}", flush=True)
                case {"type": "error", "message": problem} | {"error": {"message": problem}}:
                    print(f"The server says: {problem}", file=sys.stderr)

    async def speak(self):
        await self.tell_tts("speak", id=self.turn, text=reply_to(self.history), format="mulaw", frame_ms=100)

    async def stop_speaking(self):
        """End the agent's turn. If all of it has been played, this only asks for its text."""
        turn, played_ms = self.turn, self.played_ms
        self.turn, self.played_ms = turn + 1, 0
        await self.tell_twilio("clear")
        await self.tell_tts("cancel", id=turn, played_ms=played_ms)

    async def tell_twilio(self, event, **fields):
        await self.twilio.send(json.dumps({"event": event, "streamSid": self.stream_sid, **fields}))

    async def tell_tts(self, type, **fields):
        await self.tts.send(json.dumps({"type": type, **fields}))


async def answer(url, twilio):
    """Serve a call until either side hangs up."""
    headers = {"Authorization": f"Bearer {os.environ.get('API_KEY', 'unused')}"}
    async with connect(f"{url}/v1/stream", additional_headers=headers) as tts, asyncio.TaskGroup() as tasks:
        call = Call(twilio, tts)
        sides = [tasks.create_task(call.hear_twilio()), tasks.create_task(call.hear_tts())]
        await asyncio.wait(sides, return_when=asyncio.FIRST_COMPLETED)
        for side in sides:
            side.cancel()


async def main(url="ws://127.0.0.1:8000", port="8080"):
    async with serve(partial(answer, url), "127.0.0.1", int(port)) as bridge:
        print(f"Waiting for calls on port {port}.", flush=True)
        await bridge.serve_forever()


asyncio.run(main(*sys.argv[1:]))
