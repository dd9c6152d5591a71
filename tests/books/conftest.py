from pathlib import Path

import pytest

from testbed.books import epub_files, zipped
from testbed.tone import ToneEngine
from tests.support.service import said_to
from tts_server.cli import main

BODIES = {"a.xhtml": "<p>Out.</p>", "b.xhtml": '<p>In.</p><aside epub:type="footnote">Far in.</aside>'}
EPUB = zipped(epub_files(BODIES, {"a.xhtml": "Ebb", "b.xhtml": "Flow"}, metadata="<dc:title>Low Water</dc:title>"))


class Desk:
    """A folder to work in, and a new engine for each run."""

    def __init__(self, path):
        self.books = path / "data/books"
        self.make_engine = ToneEngine

    def create_engine(self):
        self.engine = self.make_engine()
        self.engine.segment_seconds = 7
        return self.engine

    def recordings(self):
        return list(self.books.glob("*/recordings/[!.]*"))

    def said(self):
        return said_to(self.engine)

    def say(self, *arguments, status=0):
        assert main(["say", *arguments]) == status
        return self.said()


@pytest.fixture
def desk(use_engine, monkeypatch, tmp_path):
    desk = Desk(tmp_path)
    use_engine(desk.create_engine)
    monkeypatch.setenv("TTS_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)
    Path("book.epub").write_bytes(EPUB)
    return desk
