import pytest

from tts_server.audio.cover import Cover
from tts_server.documents import Document
from tts_server.documents.own_tags import OwnTags
from tts_server.errors import InvalidInput

JPEG, PNG = b"\xff\xd8\xff\xe0", b"\x89PNG\r\n\x1a\n"
BOOK = Document("Words.", "Draft 7", "Unknown", cover=Cover(JPEG, "image/jpeg"))


def test_a_tag_is_replaced_removed_or_left_alone():
    tagged = OwnTags(title=" The\nTitle ", author="", narrator="A voice", cover=PNG).applied_to(BOOK)
    assert tagged == Document("Words.", "The Title", None, cover=Cover(PNG, "image/png"), narrator="A voice")
    assert OwnTags().applied_to(tagged) == tagged
    assert OwnTags(cover=b"").applied_to(BOOK).cover is None


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("title", "a" * 301, "301 characters"),
        ("author", ["A", "B"], "not list"),
        ("narrator", "caf\udce9", "UTF-8"),
        ("cover", b"RIFF....WEBP", "JPEG and PNG"),
        ("cover", JPEG + bytes(10**7), "10 MB"),
    ],
    ids=lambda value: str(value)[:10],
)
def test_what_no_file_could_carry_is_refused(field, value, cause):
    with pytest.raises(InvalidInput, match=cause) as refusal:
        OwnTags(**{field: value})
    assert refusal.value.field == field
