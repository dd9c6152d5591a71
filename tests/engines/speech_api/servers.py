"""Stand-ins for speech servers, written from their makers' documents and source. Each says one second of 440 Hz."""

import asyncio
import base64
import io
import json
from collections import Counter
from dataclasses import dataclass, field

import av
import numpy as np
import soundfile
from aiohttp import web

from tests.support.loopback import LoopbackServer

PITCH, LEVEL = 440, 0.5
HANG, DROP = object(), object()


def sound(rate=24_000, channels=1):
    """Each channel has another level, and their mean is LEVEL."""
    levels = [LEVEL] if channels == 1 else [0.5 * LEVEL, 1.5 * LEVEL]
    return np.outer(np.sin(2 * np.pi * PITCH * np.arange(rate) / rate), levels)


def pcm(rate=24_000, channels=1):
    return np.rint(sound(rate, channels) * 32767).astype("<i2").tobytes()


def wav(rate=24_000, channels=1, subtype="PCM_16", format="WAV", part=slice(None)):
    soundfile.write(file := io.BytesIO(), sound(rate, channels)[part], rate, subtype, format=format)
    return file.getvalue()


def streamed_wav(rate):
    """As FFmpeg writes it to a pipe: without sizes, and with a chunk of metadata."""

    class Pipe(list):
        def write(self, data):
            self.append(bytes(data))

    with av.open(pipe := Pipe(), "w", format="wav") as container:
        stream = container.add_stream("pcm_s16le", rate=rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.frombuffer(pcm(rate), "<i2")[None], format="s16", layout="mono")
        frame.sample_rate = rate
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return b"".join(pipe)


def cut(data):
    """Within the signature, the header and the samples."""
    return [data[:1], data[1:23], data[23:9_999], data[9_999:]]


def event(kind, **fields):
    return f"event: speech.audio.{kind}\ndata: {json.dumps({'type': f'speech.audio.{kind}', **fields})}\n\n".encode()


def delta(audio, **fields):
    return event("delta", audio=base64.b64encode(audio).decode(), **fields)


@dataclass
class Sent:
    """A reply in steps, each of which is bytes, HANG or DROP."""

    content_type: str
    steps: list
    headers: dict = field(default_factory=dict)
    status: int = 200


def events(*steps):
    return Sent("text/event-stream", list(steps))


def refusal(status, message):
    return Sent("application/json", [json.dumps({"error": {"message": message, "code": status}}).encode()], {}, status)


def models(owner, *names):
    return {"object": "list", "data": [{"id": name, "object": "model", "owned_by": owner} for name in names]}


class Peer(LoopbackServer):
    """Has only the speech route. `pages` maps other paths to JSON or a status, and `reply` replaces the speech."""

    def __init__(self, pages=None):
        super().__init__()
        self.pages = pages or {}
        self.reply = None
        self.bodies = []
        self.keys = set()
        self.asked = Counter()
        self.speaking = 0

    def speech(self, body):
        return Sent("audio/pcm", cut(pcm()))

    async def _handle(self, request):
        self.keys.add(request.headers.get("Authorization"))
        if (request.method, request.path) != ("POST", "/v1/audio/speech"):
            self.asked[request.path] += 1
            page = self.pages.get(request.path, 404)
            return web.Response(status=page) if isinstance(page, int) else web.json_response(page)
        self.bodies.append(body := await request.json())
        sent = self.reply or self.speech(body)
        response = web.StreamResponse(status=sent.status, headers={"Content-Type": sent.content_type, **sent.headers})
        await response.prepare(request)
        self.speaking += 1
        try:
            for step in sent.steps:
                if step is HANG:
                    await asyncio.Future()
                if step is DROP:
                    request.transport.close()
                    break
                await response.write(step)
                await asyncio.sleep(0.001)
        finally:
            self.speaking -= 1
        return response


class Omni(Peer):
    """vLLM-Omni, after its docs/serving/speech_api.md."""

    MODEL = "Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice"

    def __init__(self, rate=24_000, channels=1):
        voices = {"voices": ["aiden", "ryan", "vivian"], "uploaded_voices": []}
        super().__init__({"/v1/models": models("vllm", self.MODEL), "/v1/audio/voices": voices})
        self.rate, self.channels = rate, channels

    def upload(self, name, created_at=1):
        """It lists a clone in lower case among the others, and under its own name with its details."""
        page = self.pages["/v1/audio/voices"]
        page["voices"] = sorted({*page["voices"], name.lower()})
        upload = {"name": name, "created_at": created_at, "file_size": 9, "ref_text": "A private transcript."}
        page["uploaded_voices"] = [*(it for it in page["uploaded_voices"] if it["name"] != name), upload]

    def speech(self, body):
        if body["model"] != self.MODEL:
            return refusal(404, f"The model `{body['model']}` does not exist.")
        audio, layout = pcm(self.rate, self.channels), {"sample_rate": self.rate, "channels": self.channels}
        assert body["response_format"] == "pcm"
        if body.get("stream_format") == "sse":
            deltas = [delta(half, response_format="pcm", **layout) for half in (audio[:4_000], audio[4_000:])]
            return events(*deltas, event("done", duration=1.0, truncated=False, usage={"total_tokens": 20}))
        headers = {"x-audio-sample-rate": str(self.rate), "x-audio-channels": str(self.channels)}
        return Sent("audio/pcm", cut(audio), headers)


class Omni030(Omni):
    """After the source of vLLM-Omni 0.30, whose last event gives no reason. A second is 12 of Qwen3-TTS's tokens."""

    def __init__(self, needs_voice=False):
        super().__init__()
        self.pages["/v1/audio/voices"]["voices"] = ["aiden", "default", "ryan"]
        self.needs_voice = needs_voice

    def speech(self, body):
        if self.needs_voice and body.get("voice", "default") == "default":
            return refusal(400, "Either 'voice' (preset speaker) or 'ref_audio' (voice cloning) must be provided")
        if body.get("stream_format") != "sse":
            return Sent("audio/wav", [wav()])
        tokens = min(12, body.get("max_new_tokens", 2048))
        ending = event("done", usage={"input_tokens": 9, "output_tokens": tokens, "total_tokens": 9 + tokens})
        if tokens < 12 and body.get("task_type") == "Base":
            message = (
                f"Qwen3-TTS Base did not emit codec EOS before its token budget ({tokens}/{tokens} codec tokens); "
                "the generated audio is incomplete."
            )
            ending = event("error", error={"message": message, "code": 500, "partial_audio": True})
        return events(delta(pcm()[: 4_000 * tokens], response_format="pcm"), ending)


class Kokoro(Peer):
    """Kokoro-FastAPI, after its routers/openai_compatible.py. It ignores the fields that it does not know."""

    VOICES = ("af_alloy", "af_heart", "bm_george", "ef_dora", "zf_xiaobei")

    def __init__(self, plain_names=False):
        voices = [name if plain_names else {"id": name, "name": name} for name in self.VOICES]
        listed = models("kokoro", "tts-1", "tts-1-hd", "kokoro")
        super().__init__({"/v1/models": listed, "/v1/audio/voices": {"voices": voices}})

    def speech(self, body):
        if not set(body["voice"].split("+")) <= set(self.VOICES):
            return refusal(400, f"Voice '{body['voice']}' not found.")
        return super().speech(body)


class Strict(Peer):
    """Takes OpenAI's oldest fields and no others, and has a rate for each voice, as Piper's servers do."""

    def __init__(self, formats=("pcm", "wav")):
        super().__init__({"/v1/audio/voices": {"voices": ["medium", "low"]}})
        self.formats = formats

    def speech(self, body):
        if body.keys() != {"model", "input", "voice", "response_format"} or body["response_format"] not in self.formats:
            return refusal(422, "Extra inputs are not permitted")
        rate = {"medium": 22_050, "low": 16_000}[body["voice"]]
        if body["response_format"] == "pcm":
            return Sent("audio/pcm", cut(pcm(rate)))
        return Sent("audio/wav", cut(streamed_wav(rate)))
