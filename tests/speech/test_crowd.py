"""In a crowd, streams share their wake-ups and send larger chunks, and each is still mended and on time."""

import asyncio

import pytest

from testbed.virtual_time import virtual
from tests.speech.test_mending import FIRST, SECOND, SKIP, call, heard
from tests.support.service import running_service
from tests.support.word_tones import BABBLE, ToneAligner, WordToneEngine
from tts_server.speech.pacing import CROWD_SEGMENTS

pytestmark = pytest.mark.slow


class OneFaultEngine(WordToneEngine):
    """Its first take of SECOND says `fault`."""

    def __init__(self, fault):
        super().__init__(streams=100)
        self._fault = list(fault)

    def speak(self, request, feedback):
        return self._with_fault(request, feedback) if SECOND[1] in request.text else super().speak(request, feedback)

    async def _with_fault(self, request, feedback):
        self.faults, self._fault = [self._fault], None
        async for chunk in super().speak(request, feedback):
            yield chunk


@pytest.mark.parametrize("fault", [SKIP, SECOND[:6], [*SECOND, "", *BABBLE * 20]], ids=["skip", "early stop", "run-on"])
@virtual
async def test_a_listener_in_a_crowd_gets_fewer_chunks_of_the_same_mended_speech(fault):
    alone = await heard(OneFaultEngine(fault), FIRST, SECOND)
    async with running_service(OneFaultEngine(fault), calibrate=False) as service:
        service.aligner = ToneAligner()
        others = asyncio.gather(*(call(service, FIRST, FIRST, FIRST) for _ in range(CROWD_SEGMENTS + 1)))
        await asyncio.sleep(0.5)
        got = await call(service, FIRST, SECOND)
        assert {other.gaps for other in await others} == {0}
    assert (got.words, got.gaps, got.checks) == (FIRST + SECOND, 0, alone.checks)
    assert len(got.leads) < len(alone.leads)
