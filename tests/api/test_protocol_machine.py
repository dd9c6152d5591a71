"""Any order of messages on WS /v1/stream keeps the protocol's promises."""

from collections import Counter
from contextlib import ExitStack

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from testbed.server import eventually
from testbed.sockets import stream_client
from testbed.tone import tone_pcm

sentences = st.sampled_from(["Yes.", "Not today.", "Come back in the morning, please."])
indexes = st.integers(0, 20)


class Conversation(RuleBasedStateMachine):
    def __init__(self, server):
        super().__init__()
        self.server = server
        self.stack = ExitStack()
        self.client = self.stack.enter_context(stream_client(server, timeout=10))
        self.texts = {}
        self.open = []
        self.cancelled = set()
        self.refused = set()
        self.expected = Counter()
        self.seen = Counter()
        self.started = []
        self.audio = {}
        self.reasons = {}

    def begin(self, kind, texts, **fields):
        id = f"u{len(self.texts)}"
        self.texts[id] = texts
        self.expected["done"] += 1
        self.client.send(kind, id=id, trim_silence=False, **fields)
        return id

    @rule(text=sentences)
    def speak(self, text):
        self.begin("speak", [text], text=text)

    @rule()
    def speak_with_a_bad_option(self):
        self.refused.add(self.begin("speak", [], text="Hi.", speed=100))

    @rule()
    def start(self):
        self.open.append(self.begin("start", []))

    @precondition(lambda self: self.open)
    @rule(index=indexes, text=sentences, cut=indexes, flush=st.booleans())
    def write(self, index, text, cut, flush):
        id = self.open[index % len(self.open)]
        self.texts[id].append(text)
        for piece in (text[:cut], text[cut:] + " "):
            self.client.send("text", id=id, text=piece)
        if flush:
            self.client.send("flush", id=id)

    @precondition(lambda self: self.open)
    @rule(index=indexes)
    def end(self, index):
        self.client.send("end", id=self.open.pop(index % len(self.open)))

    @rule(index=st.none() | indexes)
    def cancel(self, index):
        ids = set(self.texts) if index is None else {f"u{index}"} & set(self.texts)
        self.cancelled |= ids
        self.expected["cancelled"] += 1
        self.client.send("cancel", **({} if index is None else {"id": f"u{index}"}))

    @rule(frame=st.sampled_from(["{", b"\x01", '{"type": "end", "id": "never"}', '{"type": null}']))
    def talk_nonsense(self, frame):
        self.expected["error"] += 1
        self.client.socket.send(frame)

    @rule()
    def listen_for_a_moment(self):
        try:
            for _ in range(10):
                self.client.timeout = 0.01
                self.check(self.client.receive())
        except TimeoutError:
            pass
        self.client.timeout = 10

    def check(self, message):
        if isinstance(message, bytes):
            assert self.started[-1] not in self.reasons
            self.audio[self.started[-1]] += message
            return
        kind, id = message["type"], message.get("id")
        self.seen[kind] += 1
        if kind == "started":
            assert set(self.started) <= set(self.reasons)
            assert id not in self.reasons
            self.started.append(id)
            self.audio[id] = b""
        elif kind == "segment":
            assert id == self.started[-1]
        elif kind == "done":
            assert id not in self.reasons
            self.reasons[id] = message["reason"]

    def teardown(self):
        with self.stack:
            while self.open:
                self.end(0)
            while self.expected - self.seen:
                self.check(self.client.receive())
        assert all(self.seen[kind] == self.expected[kind] for kind in ("done", "cancelled", "error"))
        assert self.started == [id for id in self.texts if id in self.started]
        for id, texts in self.texts.items():
            whole, audio = tone_pcm(*texts), self.audio.get(id, b"")
            if self.reasons[id] == "cancelled":
                assert id in self.cancelled
                assert whole.startswith(audio)
            else:
                assert (self.reasons[id], audio) == ("error" if id in self.refused else "complete", whole)
        eventually(lambda: self.server.metric("tts_active_streams") == 0)


@pytest.mark.slow
def test_any_order_of_messages(server):
    run_state_machine_as_test(lambda: Conversation(server), settings=settings(max_examples=40, stateful_step_count=20))
