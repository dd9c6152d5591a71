"""Every word that a Markdown renderer and an HTML parser would show is spoken, however the text arrives."""

import random
import re

import html5lib
import pytest
from markdown_it import MarkdownIt

from tests.text.reading import read, said

# Each @ becomes a word of its own that no rule knows, each % such a word that no page shows, and each $ more markup.
# Comments and scripts follow a word here, since at the start of a line they turn Markdown off for that line.
INLINE_HTML = """<b>$</b> | <EM>$</EM> | <Span class="%">$</Span> | <a href="/%" title="%. %">$</a> | @<br>@ | @<BR/>@
    | <img alt="@ @" src=%.png> | <x-card data-a='%'>$</x-card> | <code>@[@](@)</code> | <kbd>@</kbd> | @ <!-- % -->
    | @<@ @ n=4 @ @>@ | @<b @ c>@ | @ < @ > @ | &lt;@ @="@"&gt; | &lt;!-- @ --&gt; | @[@](@, @) | [@][@] | [@] (@)
    | @ | @ | @, | @. | @! | @? | @.@ | @: | "@" | (@) | [@] | {@} | @ & @ | @<sub>@</sub> | @ <sup>@</sup> | @ \n @
    | @ <script>%("<b>")</script> | @ <STYLE>.% {}</STYLE> | <span hidden>%</span> | <label>$</label> | @; | @](@)"""
INLINE_MARKDOWN = r"""*$* | **$** | _@_ | ~~$~~ | [@ @](https://%.org/%) | [*@*](/% "% %") | ![@](%.png) | [@](<% %>)
    | `@` | `<@ a="@">` | `[@](@)` | `<!-- @ -->` | ``@ ` <i title="@">`` | `@. <style>@</style>` | `<think>@</think>`
    | \<a title="@"> | \[@\](@) | [@]\(@) | [@](@ @) | [@]: @ | `[^@]` | `:@:` | @_@_@ | @*@ | `@[@][@]` | [@][]"""
HTML_BLOCKS = """<p>$ $</p> | <P CLASS=%>$ | <div\n  id="%">\n$\n</div> | <ul><li>$<li>$</ul> | <h2>$</h2> | $ $ $
    | <table><tr><td>$<td>$</table> | <pre>@[@](@)\n&lt;@&gt;</pre> | <details><summary>@</summary>$</details>
    | <!--\n%\n\n%\n--> | <style>\n% {}\n\n% {}\n</style> | <blockquote>[@](@)</blockquote>"""
MARKDOWN_BLOCKS = """$ $ $ | $ $\n$ $ | # @ $ | - @ $\n- @ $ | 1. @ $\n   - @ $ | > @ $\n> @ $ | @ $\n=== | ---
    | ```%\n<@ a="@">\n\n<!-- @ -->\n[@](@)\n``` | ~~~%\n<script>@</script>\n```\n[@]: /@\n~~~ | [%]: https://%.org
    | ````\n```\n<p hidden>@</p>\n```\n```` | > ```\n> [@](@)\n> ``` | @:\n\n    <a title="@">[@](@)</a>
    | @ ¦ @\n--¦--\n@ $ ¦ @ $ | @\n[@]: /@ | - @\n  ```\n  <b title="@">\n  ``` | <div>\n\n@ $\n\n</div>"""


def choices(*listings):
    return [choice.replace("¦", "|") for listing in listings for choice in re.split(r"\s+\| ", listing)]


class Writer:
    def __init__(self, seed, inline):
        self.random = random.Random(seed)
        self.inline = inline
        self.hidden = []

    def fill(self, template, depth=0):
        return re.sub("[@%$]", lambda slot: self.part(slot[0], depth), template)

    def part(self, slot, depth):
        if slot == "$" and depth < 2:
            return self.fill(self.random.choice(self.inline), depth + 1)
        word = "zq" + "".join(self.random.choices("bcdfghjklmnprtvw", k=6)) + "o"
        self.hidden += [word] * (slot == "%")
        return self.random.choice([word, word, word.title()])


def text_of(element):
    if not isinstance(element.tag, str) or element.tag in ("script", "style") or "hidden" in element.attrib:
        return ""
    children = (f"{text_of(child)} {child.tail or ''}" for child in element)
    return " ".join((element.get("alt", ""), element.text or "", *children))


def made_up_words(text):
    return re.findall("zq[a-z]{6}o", text.lower())


FORMATS = {
    "Markdown": (choices(MARKDOWN_BLOCKS), choices(INLINE_HTML, INLINE_MARKDOWN), MarkdownIt().enable("table").render),
    "HTML": (choices(HTML_BLOCKS), choices(INLINE_HTML), str),
}


def check_document(format, seed):
    blocks, inline, render = FORMATS[format]
    writer = Writer(seed, inline)
    text = "\n\n".join(map(writer.fill, writer.random.choices(blocks, k=4)))
    shown = made_up_words(text_of(html5lib.parse(render(text), namespaceHTMLElements=False)))
    spoken = made_up_words(said(text))
    assert [word for word in spoken if word in shown] == shown, text
    assert [word for word in writer.hidden if word in spoken and word not in shown] == [], text

    cuts = sorted(writer.random.choices(range(len(text)), k=writer.random.choice([3, len(text)])))
    pieces = [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    assert read(pieces) == read(text), text
    assert made_up_words(said(pieces, streamed=True)) == spoken, text


@pytest.mark.slow
@pytest.mark.parametrize("format", FORMATS)
def test_what_a_page_shows_is_spoken_and_what_it_hides_is_not(format):
    for seed in range(150):
        check_document(format, seed)
