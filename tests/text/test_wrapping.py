import textwrap
from pathlib import Path

import pytest

from tests.text.reading import said

STORY = (Path(__file__).parents[2] / "samples/texts/harbour.txt").read_text("utf-8")


@pytest.mark.parametrize("width", range(30, 100, 7))
def test_hard_wraps_change_nothing(width):
    assert said("\n".join(textwrap.fill(line, width) for line in STORY.split("\n"))) == said(STORY)


@pytest.mark.parametrize("width", range(30, 80, 3))
@pytest.mark.parametrize(("first", "later"), [("", ""), ("- ", "  "), ("2. ", "   "), ("> ", "> ")])
def test_wrapped_numbers_do_not_start_a_list(width, first, later):
    text = (
        "The **shares** closed a little higher on Nov. 14. We moved to Python 3.10. It has (b) speed and ran to 12. Go."
    )
    assert said(textwrap.fill(text, width, initial_indent=first, subsequent_indent=later)) == said(first + text)
