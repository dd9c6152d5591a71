import json
import shlex

import pytest

from testbed.books import Picture, Printed, epub_of_chapters, pdf
from tts_server.cli import main
from tts_server.documents.names import rare_names
from tts_server.text.language_guess import guess_language

PROSE = {
    "en": "She took the lamp from the shelf and carried it to the window, so that they would see it from the boat.",
    "de": "Sie nahm die Lampe aus dem Regal und trug sie zu dem Fenster, damit der Mann auf dem Boot das Licht sah.",
    "es": "Ella tomó el farol del estante y lo llevó con su hijo, pero los hombres del barco no vieron las luces.",
    "fr": "Elle a pris une lampe sur les planches et elle est montée dans la tour pour les hommes du bateau.",
    "it": "Lei prese la lampada di rame che era nel cassetto, per gli uomini della barca che non la vedevano più.",
    "nl": "Zij nam een lamp van het rek en zette die op het dak, maar hij kon het licht niet zien met zijn kijker.",
    "pl": "Wzięła lampę z półki i stanęła w oknie, ale on już się nie odwrócił, tak jak się tego bała.",
    "pt": "Ela pegou uma lanterna e foi ao cais com um menino, mas ele não viu os barcos em seu caminho.",
    "sv": "Hon tog lampan som stod på hyllan och bar den till fönstret för att det inte är ljust.",
}
PLAY = "ANN: Is it late?\n\nTOM: Not yet.\n\nANN: Then we wait.\n\nTOM: We do.\n\nANN: Good.\n"


@pytest.fixture
def report(tmp_path, capsys):
    def report(data, *flags):
        (tmp_path / "book").write_bytes(data.encode() if isinstance(data, str) else data)
        assert main(["text", "--engine", "vllm", "--file", str(tmp_path / "book"), "--report", *flags]) == 0
        head, *sections = (part.splitlines() for part in capsys.readouterr().out.split("\n\n"))
        return {"": head} | {lines[0].split(",")[0]: [line.strip() for line in lines[1:]] for lines in sections}

    return report


def test_a_book_has_its_chapters_length_omissions_and_names(report):
    # 60 words of 6 letters with their spaces are 420 characters, which take 30 s at 14 a second.
    half_a_minute = f"<p>{'bright ' * 59}ending.</p>"
    note = '<aside epub:type="footnote">Far out.</aside><p>We met Tashtego in London. Tashtego left.</p>'
    names = "<dc:title>Tides</dc:title><dc:creator>Ann Marsh</dc:creator>"
    found = report(epub_of_chapters({"Ebb": half_a_minute * 4, "Flow": note}, names))
    assert found[""][0] == "Tides by Ann Marsh"
    (_, ebb, first), (_, flow, second) = (line.split()[:3] for line in found["Chapters"][-2:])
    assert (first, second) == ("Ebb", "Flow")
    assert "0:01:55" < ebb < "0:02:15" and flow < "0:00:10"
    assert found["What is not spoken"][-1] == "1.xhtml, in “Flow”: Far out."
    assert found["Rare names to listen to first"] == ["Tashtego (2)"]
    assert found["Problems"] == ["None was found."]


def test_a_name_with_a_pronunciation_is_not_listed(report):
    assert "Rare names to listen to first" not in report("We met Tashtego.", "--pronunciations", '{"tashtego": "Tash"}')


def test_pages_without_text_are_a_problem(report):
    page = [Printed(PROSE["en"][:60], 72, 700)]
    (problem,) = report(pdf([page, [Picture()], page]))["Problems"]
    assert "page 2" in problem and "OCR" in problem


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        (PROSE["fr"], [], "language is “fr”, but the voice tara speaks “en”"),
        ("---\nlang: fi\n---\n\nHän otti lampun hyllyltä.", [], "language is “fi”"),
        ("Ночью шёл дождь, и к утру река поднялась.", [], "Cyrillic script"),
        ('Say <voice name="nobody">this</voice>.', [], "Unknown voice 'nobody'"),
        ("The caf\ufffd is open.", [], "could not be read"),
        (PLAY, ["--cast", '{"Ann": "leah", "Tim": "leo"}'], "No line is spoken by Tim of the cast"),
        ("# Long\n\n" + "Yes. [pause 10s] " * 730 + "\n\n# Short\n\nNo.", ["--loudness", "acx"], "chapters: Long."),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_would_go_wrong(report, text, flags, cause):
    (problem,) = report(text, *flags)["Problems"]
    assert cause in problem


def test_the_cast_that_is_offered_gives_each_speaker_a_voice(report):
    *speakers, advice = report(PLAY)["Speakers"]
    assert [line.split(":")[0].upper().split() for line in speakers] == [["3", "ANN"], ["2", "TOM"]]
    flag, cast = shlex.split(advice)[-2:]
    found = report(PLAY, flag, cast)
    voices = [line.split(": ")[1] for line in found["Speakers"]]
    assert voices == list(json.loads(cast).values()) and len({*voices, "tara"}) == 3
    assert found["Problems"] == ["None was found."]


@pytest.mark.parametrize(
    ("text", "language", "names"),
    [
        ("Queequeg slept. QUEEQUEG woke, and we took Queequeg’s hat.", "en", [("Queequeg", 3)]),
        ("We saw Siobhan, then O'Gradaigh and O'Gradaigh.", "en", [("O'Gradaigh", 2), ("Siobhan", 1)]),
        ("On Monday John, Mrs. Smith and Henry VIII left for London. Couldn't they stay?", "en", []),
        ("Sententiously he spoke. The Spouter stood by the spouter.", "en", []),
        ("Mail Xq@Zzyzx.org or see example.org/Qwrty now.", "en", []),
        ("Im Haus lag Samsa auf dem Rücken.", "de", [("Samsa", 1)]),
        ("Illalla tuli Väinämöinen kotiin.", "fi", [("Väinämöinen", 1)]),
    ],
)
def test_rare_names(text, language, names):
    assert rare_names(text, language) == names


@pytest.mark.parametrize("language", PROSE)
def test_the_language_is_guessed(language):
    assert guess_language(PROSE[language]) == language


@pytest.mark.parametrize("text", ["", "The end.", "Hän otti lampun hyllyltä ja vei sen ikkunalle. " * 9])
def test_no_language_is_guessed_without_evidence(text):
    assert guess_language(text) is None
