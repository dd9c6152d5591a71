"""One turn on a socket. It holds a stream slot only while it has something to say."""

import asyncio
import logging
import math
from collections import deque
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from itertools import chain

from tts_server.api.dialect import is_nothing_to_say
from tts_server.api.elevenlabs.track import Track
from tts_server.errors import TTSError
from tts_server.speech.delivery import SOCKET
from tts_server.speech.events import Reason, SegmentEnded
from tts_server.speech.options import Options
from tts_server.speech.script import Line
from tts_server.speech.service import Service
from tts_server.speech.signal import Signal
from tts_server.speech.utterance import Utterance
from tts_server.text import Segment

logger = logging.getLogger(__name__)

# The slot is kept this long for the next sentence, so that a turn does not queue again at each.
LINGER = 0.5
PACE_CHECK_INTERVAL = 0.1


class Context:
    """Its text is one script and its audio one track, spoken by as many utterances in a row as it takes."""

    def __init__(self, service: Service, options: Options, track: Track, request_id: str, timeout: float) -> None:
        self._service = service
        self._options = options
        self._track = track
        self._request_id = request_id
        self._script = service.script(options, SOCKET, streamed=True, timeout=timeout)
        self._changed = Signal()
        self._waiting: deque[Line] = deque()
        self._handed: deque[Line] = deque()
        self._utterance: Utterance | None = None
        self._flushed = 0
        self._drop_from = math.inf
        self._read_all = False
        self._stopped = False
        self._truncated = False
        self._error: TTSError | None = None

    @property
    def closed(self) -> bool:
        return self._script.ended

    @property
    def queued(self) -> bool:
        return self._utterance is not None and self._utterance.waiting

    def write(self, text: str, *, whole_phrase: bool) -> None:
        """Even an empty text keeps the context alive."""
        aligner = self._track.aligner
        if not aligner.text:
            text = text.lstrip()
        whole_phrase = whole_phrase and bool(text.strip())
        if whole_phrase and not text[-1].isspace():
            text += " "
        try:
            self._script.add(text)
        except TTSError as error:
            self.stop(error)
            return
        aligner.text += text
        if whole_phrase:
            self._script.flush()

    def flush(self) -> None:
        self._script.flush()
        self._flushed = len(self._track.aligner.text)

    def close(self) -> None:
        """Finish what was flushed, and drop the rest: that is how Pipecat interrupts."""
        self._script.end()
        self._drop_from = self._flushed
        self._stop_at_dropped_text()

    def stop(self, error: TTSError | None = None) -> None:
        self._stopped = True
        self._error = self._error or error
        if self._utterance:
            self._utterance.cancel()
        self._changed.notify()

    async def run(self, newer_is_queued: Callable[[], bool]) -> Reason:
        """Speak until the context is over. Raises the error that ended it."""
        reading = asyncio.create_task(self._read())
        try:
            while await self._wait_for_line():
                await self._perform(lambda: self.closed and newer_is_queued())
        except TTSError as error:
            self.stop(error)
        finally:
            reading.cancel()
        if not (self._stopped or self._error):
            await self._track.complete()
        await self._track.close()
        if self._error:
            raise self._error
        return Reason.CANCELLED if self._stopped else Reason.TRUNCATED if self._truncated else Reason.COMPLETE

    async def _read(self) -> None:
        try:
            async with aclosing(self._script.lines()) as lines:
                async for line in lines:
                    self._waiting.append(line)
                    self._stop_at_dropped_text()
                    self._changed.notify()
        except TTSError as error:
            if not is_nothing_to_say(error):
                self._error = self._error or error
        except Exception:
            logger.exception("%s: the text could not be prepared.", self._request_id)
            self.stop(TTSError("The text could not be prepared. The server's log has the details."))
        self._read_all = True
        self._changed.notify()

    async def _wait_for_line(self, timeout: float | None = None) -> bool:
        await self._changed.until(lambda: self._waiting or self._read_all or self._stopped, timeout)
        return bool(self._waiting) and not self._stopped

    async def _hand_over(self) -> AsyncGenerator[Line, None]:
        while True:
            await self._changed.until(lambda: self._waiting or self._read_all or not self._next_segment())
            if not await self._wait_for_line(LINGER):
                return
            self._handed.append(self._waiting.popleft())
            yield self._handed[-1]

    async def _perform(self, must_give_way: Callable[[], bool]) -> None:
        await self._track.open()
        if self._stopped:
            return
        self._utterance = self._service.perform(self._hand_over(), self._options, SOCKET, request_id=self._request_id)
        filling = asyncio.create_task(self._track.fill_waits())
        try:
            async with self._utterance as utterance:
                await self._relay(utterance, must_give_way)
        finally:
            filling.cancel()
            self._utterance = None
        if utterance.reason is Reason.CANCELLED:
            self._waiting.extendleft(reversed(self._handed))
        self._handed.clear()

    async def _relay(self, utterance: Utterance, must_give_way: Callable[[], bool]) -> None:
        # Beyond max_lead the utterance waits for a whole segment's length, and agents take that for a dead turn.
        # Sending less far ahead keeps audio in hand for a steady flow.
        most_lead = self._service.settings.max_lead / 2
        async for event in utterance:
            await self._track.play(event)
            if isinstance(event, SegmentEnded):
                self._truncated |= event.segment.truncated
                while not isinstance(self._handed.popleft(), Segment):
                    pass
                self._stop_at_dropped_text()
                self._changed.notify()
                # LiveKit never says that it has dropped a closed turn, which must not keep the next one waiting.
                if self._next_segment() and must_give_way():
                    return
            while self._track.playhead.lead > most_lead and utterance.reason is None and not must_give_way():
                await asyncio.sleep(PACE_CHECK_INTERVAL)

    def _next_segment(self) -> Segment | None:
        return next((line for line in chain(self._handed, self._waiting) if isinstance(line, Segment)), None)

    def _stop_at_dropped_text(self) -> None:
        if self.closed and (segment := self._next_segment()) and segment.start >= self._drop_from:
            self.stop()
