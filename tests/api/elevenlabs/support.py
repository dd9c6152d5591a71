"""What ElevenLabs's clients send on its sockets, and what they read from the frames."""

from testbed.sockets import socket_client


def connected(server, route="multi-stream-input", *, voice="tara", headers=None, **query):
    query = {"output_format": "pcm_24000", **query}
    return socket_client(server, f"/v1/text-to-speech/{voice}/{route}", query, additional_headers=headers)


def turn(context_id, *sentences):
    """The messages of a whole turn, as LiveKit sends it."""
    texts = [{"context_id": context_id, "text": f"{sentence} ", "flush": True} for sentence in sentences]
    return [*texts, {"context_id": context_id, "close_context": True}]


def errors(frames):
    return [frame["error"] for frame in frames if "error" in frame]


def reason(frames):
    return frames[-1]["finishReason"]


def blocks(frames, key="normalizedAlignment"):
    return [frame[key] for frame in frames if frame.get(key)]


def aligned_text(frames):
    return "".join(character for block in blocks(frames) for character in block["chars"])


def start_times(frames):
    """As Pipecat reads them: each block counts from the end of the one before."""
    starts, origin = [], 0
    for block in blocks(frames):
        starts += [origin + start for start in block["charStartTimesMs"]]
        origin = starts[-1] + block["charDurationsMs"][-1]
    return starts
