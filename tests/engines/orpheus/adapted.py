"""The miniature's two adapters as voices, and what each must say."""

import asyncio
import json
import shutil
from dataclasses import replace

from testbed.miniature.layout import ADAPTED, BOB, ELISE, audio_ids
from tests.engines.orpheus.speaking import FRAMES, assert_sounds_like, collect, segment
from tts_server.engines.base import Feedback

ADAPTERS = {"elise": str(ELISE.folder), "bob": {"source": str(BOB.folder), "speaker": "leo"}}


def copy_of(adapter, folder, **config):
    """With these fields of its config changed."""
    shutil.copytree(adapter.folder, folder, dirs_exist_ok=True)
    path = folder / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | config))
    return folder


async def assert_all_voices_speak_at_once(engine):
    def request(voice, text):
        return replace(segment(text), voice=engine.voices.find(voice))

    answers = {"tara": str, "leo": str, "elise": ELISE.answer, "bob": BOB.answer}
    cases = [(voice, text) for text in ADAPTED for voice in answers]
    chunks, *replies = await asyncio.gather(
        collect(engine.speak(request("elise", ADAPTED[0]), Feedback())),
        *(collect(engine.token_ids(request(voice, text))) for voice, text in cases),
    )
    for (voice, text), pieces in zip(cases, replies, strict=True):
        # bob's prompt is leo's, so only the adapter can make the difference.
        assert [token for piece in pieces for token in piece] == audio_ids(FRAMES[answers[voice](text)]), (voice, text)
    assert_sounds_like(chunks, FRAMES[ELISE.answer(ADAPTED[0])])
