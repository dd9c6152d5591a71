"""One speech server as it was found at a start."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Self

from tts_server.audio.pcm import Samples
from tts_server.config.settings import Settings
from tts_server.engines.base import SegmentRequest
from tts_server.engines.peer.connection import Connection
from tts_server.engines.peer.errors import Misdirected, NotAnswering
from tts_server.engines.peer.link import CHECK_TIMEOUT, Link
from tts_server.engines.speech_api.fields import Form
from tts_server.engines.speech_api.layout import Layout
from tts_server.engines.speech_api.listing import Listing, list_models
from tts_server.engines.speech_api.pieces import pieces_for
from tts_server.engines.speech_api.samples import samples_of
from tts_server.engines.speech_api.trials import find_form, find_layout
from tts_server.engines.voices import Voice


class SpeechLink(Link):
    def __init__(self, connection: Connection, form: Form, streams: int, *, states_layout: bool) -> None:
        super().__init__(streams)
        self.listing = form.listing
        self.streams = streams
        self._connection = connection
        self._form = form
        self._states_layout = states_layout
        self._layouts: dict[str, Layout] = {}

    @classmethod
    async def open(cls, connection: Connection, settings: Settings) -> Self:
        listing = await Listing.of(connection, settings, CHECK_TIMEOUT)
        try:
            form, states_layout = await find_form(connection, listing, settings.engine_args)
        except Misdirected:
            if not (named := listing.without_unnamed_voice(settings)):
                raise
            form, states_layout = await find_form(connection, named, settings.engine_args)
        return cls(connection, form, settings.max_streams or listing.kind.streams, states_layout=states_layout)

    async def speak(self, request: SegmentRequest) -> AsyncGenerator[Samples, None]:
        async with self._turn():
            layout = await self._unstated_layout(request.voice)
            pieces = pieces_for(self._connection, self._form.body(request))
            async with aclosing(samples_of(pieces, layout, request.max_seconds)) as chunks:
                async for chunk in chunks:
                    self._pieces_received += 1
                    yield chunk

    async def _unstated_layout(self, voice: Voice) -> Layout | None:
        """Asked once for each voice, since one server's voices may differ in their rates, as Piper's do."""
        if self._states_layout or self.listing.kind.pcm_layout:
            return self.listing.kind.pcm_layout
        if voice.name not in self._layouts:
            self._layouts[voice.name] = await find_layout(self._connection, self._form, voice)
        return self._layouts[voice.name]

    async def _look(self, timeout: float) -> None:
        if path := self.listing.kind.ready_path:
            await self._connection.fetch(path, timeout)
        elif self.listing.model not in await list_models(self._connection, timeout) and self.listing.lists_model:
            raise NotAnswering("The remote server no longer has its model.")
