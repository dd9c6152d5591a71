import asyncio
import json
import random
from pathlib import Path

import pytest

from tests.jobs.support import job_client
from tests.text.reading import said
from tts_server.cli import main
from tts_server.cli.bench import read_texts
from tts_server.documents import read_document
from tts_server.errors import InvalidInput

STORY = (Path(__file__).parents[2] / "samples/texts/harbour.txt").read_text("utf-8")
LEGACY_TEXTS = [
    ("cp1252", "It costs £4."),
    ("cp1251", "Привет, мир!"),
    ("gb18030", "今天天气很好，我们去公园散步。"),
    ("euc_kr", "오늘 날씨가 좋습니다."),
    ("cp1252", "Grüße aus München."),
    ("cp1252", "“Yes,” he said—“it’s a café…”"),
    ("cp1252", "It was déjà vu."),
    ("gb18030", "你好"),
    ("cp949", "똠방각하 안녕하세요."),
    ("shift_jis", "潮が引いて、船は泥の上に横たわっていた。"),
    ("big5", "潮水退了，漁船都躺在泥灘上，碼頭上沒有一個人。"),
    ("koi8-r", "Вода ушла, и лодки лежали на боку в иле."),
    ("cp1250", "Woda opadła, a łodzie leżały w błocie. Nikt nie śpiewał, choć święto już się zaczęło."),
    ("iso8859-2", "Voda opadla a čluny ležely v bahně. Nikdo nepřišel, protože všichni ještě spali."),
    ("cp1253", "Η θάλασσα τραβήχτηκε και οι βάρκες έμειναν στη λάσπη. Άδειο το λιμάνι."),
]


def text_of(data, name):
    return read_document(data, name).text


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_every_way_of_saving_gives_the_same_text(encoding, line_end):
    assert text_of(STORY.replace("\n", line_end).encode(encoding), "story.txt") == STORY


@pytest.mark.parametrize(("encoding", "text"), LEGACY_TEXTS)
def test_a_legacy_encoding_is_recognised(encoding, text):
    assert text_of(text.encode(encoding), "old.txt") == text


@pytest.mark.parametrize("name", ["old.txt", "old.html"])
def test_the_encoding_can_be_given(name):
    assert read_document("Café €4.".encode("mac-roman"), name, encoding="macintosh").text.strip() == "Café €4."


@pytest.mark.parametrize(
    ("encoding", "cause"), [("utf-8", "is not in the"), ("klingon", "not an encoding"), ("zlib", "not an encoding")]
)
def test_a_wrong_encoding_is_refused(encoding, cause):
    with pytest.raises(InvalidInput, match=cause) as refusal:
        read_document(b"Caf\xe9.", "old.txt", encoding=encoding)
    assert refusal.value.field == "encoding"


def test_unicode_is_not_named():
    assert {read_document(STORY.encode(each), "story.txt").encoding for each in ("utf-8", "utf-16")} == {None}


@pytest.mark.xfail(strict=True, reason="chardet takes these few words for Windows-1251")
def test_a_few_accented_words_in_windows_1252():
    assert text_of("Café €4.".encode("cp1252"), "old.txt") == "Café €4."


@pytest.mark.slow
@pytest.mark.parametrize(("language", "legacy"), [*zip(["en", "ru", "zh", "ko"], LEGACY_TEXTS, strict=False)])
async def test_every_entry_point_reads_a_legacy_encoding(language, legacy, tmp_path, capsys):
    encoding, text = legacy
    path = tmp_path / "old.txt"
    path.write_bytes(text.encode(encoding))
    assert read_texts(path) == [text]
    assert await asyncio.to_thread(main, ["text", "--file", str(path)]) == 0
    assert json.loads(capsys.readouterr().out)["text"] == text
    async with job_client(tmp_path) as client:
        job = (await client.post(f"/v1/jobs?language={language}", files={"file": path.read_bytes()})).headers[
            "location"
        ]
        assert path.read_bytes().decode((await client.job(job))["encoding"]) == text
        assert text in (await client.get(f"{job}/captions")).text


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_only_accent_may_come_after_a_megabyte(encoding):
    text = "The tide was out.\n" * 60_000 + "The café was shut."
    assert text_of(text.encode(encoding), "book.txt") == text


@pytest.mark.parametrize("text", ["", "BMW makes cars.", "OTTO waved.", "ID3 tags hold titles.", "\x1b[1mDone\x1b[0m"])
def test_text_is_not_taken_for_a_binary_file(text):
    assert text_of(text.encode(), "note.txt") == text


def test_runs_of_carriage_returns():
    assert text_of(b"a\r\r\nb\r\rc", "old.txt") == "a\nb\n\nc"


@pytest.mark.parametrize("padding", ["", " "])
def test_a_stray_nul_is_not_taken_for_utf16(padding):
    assert said(text_of((STORY.replace("hour.", "hour.\0") + padding).encode(), "story.txt")) == said(STORY)


def test_front_matter_is_not_text():
    assert text_of(b"---\ntitle: Bread\ntags:\n  - food\n---\nMix it.", "bread.md") == "Mix it."


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (b"%PDF-1.7\n1 0 obj", "PDF"),
        (b"PK\x03\x04" + bytes(26) + b"mimetypeapplication/epub+zip", "EPUB"),
        (b"PK\x03\x04" + bytes(26) + b"word/document.xml", "Word"),
        (b"PK\x05\x06" + bytes(18), "zip archive"),
        (bytes(60) + b"BOOKMOBI", "Kindle"),
        (rb"{\rtf1\ansi Hello}", "RTF"),
        (b"\x89PNG\r\n\x1a\n", "image"),
        (b"RIFF\x24\0\0\0WAVEfmt ", "audio"),
        (random.Random(1).randbytes(4000), "binary"),
        (b"MZ\x90\0\3\0\0\0" + random.Random(2).randbytes(4000), "binary"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused_by_name(data, kind):
    with pytest.raises(InvalidInput, match=rf"upload\.txt.*{kind}") as refusal:
        text_of(data, "upload.txt")
    assert refusal.value.code == "unsupported_file"
