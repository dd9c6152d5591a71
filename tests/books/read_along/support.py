"""A voice whose words can be told apart, and a reading system that is written from the EPUB specification alone."""

import base64
import io
import posixpath
import re
import subprocess
import zipfile
import zlib
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import soundfile

from testbed.tone import ToneEngine
from tests.support.programs import find_program
from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.timing import WordTime

WORD_SECONDS, GAP_SECONDS = 0.06, 0.04
STEP_HERTZ = 100
PNG = base64.b64decode("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==")


def pitch_of(word):
    return STEP_HERTZ * (5 + zlib.crc32(word.casefold().encode()) % 60)


def words_in(text):
    return re.findall(r"[^\W_]+", text)


class WordEngine(ToneEngine):
    """Each run of letters is a beep of its own pitch."""

    async def speak(self, request, feedback):
        self.requests.append(request)
        times, beeps, step = [], [], WORD_SECONDS + GAP_SECONDS
        clock = np.arange(round(step * SAMPLE_RATE)) / SAMPLE_RATE
        for word in feedback.find_words(request.text):
            start = len(beeps) * step
            for part in [] if word[0].startswith("<") else words_in(word[0]):
                beeps.append(0.3 * np.sin(2 * np.pi * pitch_of(part) * clock) * (clock < WORD_SECONDS))
            times.append(WordTime(start, max(start, len(beeps) * step - GAP_SECONDS)))
        feedback.on_word_times(times)
        yield np.concatenate([*beeps, 0 * clock]).astype(np.float32)


def seconds(clock):
    hours, minutes, rest = clock.split(":")
    return 3600 * int(hours) + 60 * int(minutes) + float(rest)


class Clip(NamedTuple):
    page: str
    element: ElementTree.Element
    audio: str
    begin: float
    end: float

    @property
    def text(self):
        return shown(self.element) or self.element.get("alt", "")


def shown(element):
    xml = ElementTree.tostring(element, encoding="unicode").rpartition(">")[0] + ">"
    apart = re.sub(r"(<(?:\w+:)?(?:br|p|h\d|li|t[dh]|div)\b)", r" \1", xml)
    return " ".join("".join(ElementTree.fromstring(apart.strip()).itertext()).split())


class Epub:
    def __init__(self, path):
        self.zip = zipfile.ZipFile(io.BytesIO(path if isinstance(path, bytes) else path.read_bytes()))
        self.tree, self.samples = cache(self._tree), cache(self._samples)
        self.path = self.tree("META-INF/container.xml").find(".//{*}rootfile").get("full-path")
        self.package = self.tree(self.path)
        self.items = {item.get("id"): item for item in self.package.iterfind(".//{*}item")}
        self.spine = [self.items[each.get("idref")] for each in self.package.iterfind(".//{*}itemref")]

    def _tree(self, path):
        return ElementTree.fromstring(self.zip.read(path))

    def _samples(self, path):
        return soundfile.read(io.BytesIO(self.zip.read(path)), dtype="float32")

    def locate(self, link, base=None):
        return posixpath.normpath(posixpath.join(posixpath.dirname(base or self.path), unquote(link)))

    def meta(self, name, refines=None):
        metas = self.package.iterfind(".//{*}meta")
        return [meta.text for meta in metas if (meta.get("property"), meta.get("refines")) == (name, refines)]

    def tags(self, name):
        return [each.text for each in self.package.iterfind(f"{{*}}metadata/{{*}}{name}")]

    def having(self, name):
        return [self.locate(i.get("href")) for i in self.items.values() if name in i.get("properties", "").split()]

    def body(self, index):
        return self.tree(self.locate(self.spine[index].get("href"))).find("{*}body")

    @property
    def text(self):
        return " ".join(shown(self.body(index)) for index in range(len(self.spine))).strip()

    def clips_of(self, item):
        path = self.locate(self.items[item.get("media-overlay")].get("href"))
        page = self.locate(item.get("href"))
        by_id = {element.get("id"): element for element in self.tree(page).iter()}
        for par in self.tree(path).iterfind(".//{*}par"):
            file, _, name = par.find("{*}text").get("src").partition("#")
            audio = par.find("{*}audio")
            assert self.locate(file, path) == page
            times = seconds(audio.get("clipBegin")), seconds(audio.get("clipEnd"))
            yield Clip(page, by_id[unquote(name)], self.locate(audio.get("src"), path), *times)

    @property
    def clips(self):
        return [clip for item in self.spine if item.get("media-overlay") for clip in self.clips_of(item)]

    @property
    def highlights(self):
        return [clip.text for clip in self.clips]

    def heard(self, clip):
        """The pitch of each beep in a clip."""
        samples, rate = self.samples(clip.audio)
        samples, hop = samples[round(clip.begin * rate) : round(clip.end * rate)], rate // 200
        loud = np.abs(samples[: len(samples) // hop * hop]).reshape(-1, hop).max(axis=1) > 0.03
        pitches, start = [], 0
        for is_loud, run in groupby(loud):
            length = len(list(run))
            if is_loud and length > 4:
                spectrum = np.abs(np.fft.rfft(samples[start * hop : (start + length) * hop], rate // 10))
                pitches.append(STEP_HERTZ * round(10 * spectrum.argmax() / STEP_HERTZ))
            start += length
        return pitches

    def check_durations(self):
        """Each overlay lasts as long as its clips, the book as its overlays, and all audio is played once."""
        total = 0.0
        for item in self.spine:
            if overlay := item.get("media-overlay"):
                (duration,) = map(seconds, self.meta("media:duration", f"#{overlay}"))
                assert abs(duration - sum(clip.end - clip.begin for clip in self.clips_of(item))) < 1e-4
                total += duration
        assert abs(total - seconds(*self.meta("media:duration"))) < 1e-4
        for path, clips in groupby(self.clips, key=lambda clip: clip.audio):
            position = 0.0
            for clip in clips:
                assert position == clip.begin < clip.end
                position = clip.end
            audio = soundfile.info(io.BytesIO(self.zip.read(path)))
            assert abs(position - audio.frames / audio.samplerate) < 0.002

    def check_audio(self):
        """Each clip holds the words that it highlights, and no others."""
        assert self.clips
        for clip in self.clips:
            assert self.heard(clip) == [*map(pitch_of, words_in(clip.text))], clip.text

    def markup(self, index):
        """A page's body, with each highlight's span written as braces and without the ids that were added."""
        page = self.zip.read(self.locate(self.spine[index].get("href"))).decode()
        body = re.sub(r' id="read-\d+"', "", re.search(r"<body[^>]*>(.*)</body>", page, re.DOTALL)[1])
        opened = []

        def written(tag):
            if tag[0] == "</span>":
                return opened.pop()
            opened.append("}" if tag[0] == '<span class="read-along">' else "</span>")
            return "{" if opened[-1] == "}" else tag[0]

        return re.sub(r"</?span[^>]*>", written, body).strip()


def epubcheck(path):
    """Its errors and warnings. Debian's command is the Java archive itself."""
    program = Path(find_program("epubcheck", notice="Install epubcheck to validate read-along books.")).resolve()
    command = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-jar"] if program.suffix == ".jar" else []
    run = subprocess.run([*command, program, "--failonwarnings", path], capture_output=True, text=True, check=False)
    problems = re.findall(r"^(?:FATAL|ERROR|WARNING).*", run.stdout + run.stderr, re.MULTILINE)
    assert problems or run.returncode == 0, run.stderr
    return problems
