"""The tables of HTML's elements and attributes, by what they do to the words around them.

Both readers of HTML use them: `split/markup/html.py` for tags in any text, and `documents/html.py` for whole pages.
They follow the HTML standard's rules for rendering.
"""

import re

from tts_server.text.patterns import words

INLINE = words(
    """a abbr acronym b bdi bdo big cite code data del dfn em font i ins kbd mark nobr q rb ruby s samp small span
    strike strong sub sup time tt u var wbr"""
)
"""These can stand inside a word."""
PARAGRAPHS = words(
    """article aside blockquote body details dialog dl fieldset figure footer form h1 h2 h3 h4 h5 h6 header hgroup main
    menu nav ol p pre search section table ul"""
)
"""These end a paragraph."""
SENTENCES = words("address br caption center dd div dt figcaption hr legend li option summary title tr")
"""These end a sentence, but not a paragraph."""
CELLS = words("td th")
BLOCKS = (PARAGRAPHS | SENTENCES | CELLS) - words("br title")
"""These are set apart from the text around them on a page."""
CODE = words("code kbd pre samp textarea tt")
EMPTY = words("area base br col embed hr img input link meta param source track wbr")
"""These have no content and no closing tag."""

PROGRAMS = words("script style")
HIDDEN = PROGRAMS | words("datalist rp")
"""The content of these is never read."""
HIDDEN_ON_A_PAGE = HIDDEN | words("annotation annotation-xml audio desc head iframe rt template title video")
"""A whole page is read without these too. Among other text they may hold the writer's own words, which are kept.

Of these a browser shows only `rt`, a ruby's guide to pronunciation, which would say its word a second time.
"""
REASONING = words("think thinking thought thoughts reasoning reflection scratchpad tool_call tool_response")
"""Where chat models write what is not meant for their listener."""
HIDING = PROGRAMS | REASONING

ELEMENTS = frozenset().union(
    *(INLINE, PARAGRAPHS, SENTENCES, CELLS, CODE, EMPTY, HIDDEN, REASONING),
    words(
        """audio button canvas colgroup head html iframe label map math meter noscript object optgroup output picture
        progress rt select slot svg tbody template tfoot thead video
        mfrac mi mn mo mrow msqrt msub msup mtext
        emphasis speak answer final_answer response"""
    ),
)
"""The names that make a tag of a word in angle brackets."""
ALSO_PLACEHOLDERS = words(
    """address answer area article audio base body button code data form header input label link map menu object
    option output param picture progress response search section select slot source summary table template time
    title track video"""
)
"""Names that people also write for a value or a key: `Send it to <address>`, `Press <Select>`."""

BARE_ATTRIBUTES = words(
    """allowfullscreen alt async autofocus autoplay border checked compact contenteditable controls crossorigin defer
    disabled download hidden inert ismap itemscope loop markdown multiple muted nomodule noshade novalidate nowrap open
    playsinline readonly required reversed scoped selected"""
)
"""The attributes that need no value."""
HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
"""In a `style` attribute."""
NOTE_LINK = re.compile(r"(?:end)?noteref|footnote-?(?:ref(?:erence)?|back|anchor|link)|fn-?(?:ref|anchor)|backlink")
"""The class, ARIA role or EPUB type of a link between a note and its mark."""
PAGE_MARK = re.compile(r"(?:xebookmaker)?page-?(?:num(?:ber)?|no\b|break)")
"""The class, ARIA role or EPUB type of a printed page's number."""
