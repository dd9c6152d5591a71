"""The elements of HTML, by what they do to the words around them."""

from tts_server.text.patterns import words

INLINE = words(
    """a abbr acronym b bdi bdo big cite code data del dfn em font i ins kbd mark nobr q rb ruby s samp small span
    strike strong sub sup time tt u var wbr"""
)
"""These can stand inside a word."""
PARAGRAPHS = words("article aside blockquote footer h1 h2 h3 h4 h5 h6 header main nav p pre section")
SENTENCES = words("address br caption center dd div dt figcaption hr legend li option summary title tr")
CELLS = words("td th")
CODE = words("code kbd pre samp textarea tt")
PROGRAMS = words("script style")
REASONING = words("think thinking thought thoughts reasoning reflection scratchpad tool_call tool_response")
"""Where chat models write what is not meant for their listener."""
EMPTY = words("area base br col embed hr img input link meta param source track wbr")
ELEMENTS = frozenset().union(
    *(INLINE, PARAGRAPHS, SENTENCES, CELLS, CODE, PROGRAMS, REASONING, EMPTY),
    words(
        """audio body button canvas colgroup datalist details dialog dl fieldset figure form head hgroup html iframe
        label map math menu meter noscript object ol optgroup output picture progress rp rt search select slot svg table
        tbody template tfoot thead ul video
        mfrac mi mn mo mrow msqrt msub msup mtext
        emphasis speak answer final_answer response"""
    ),
)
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
"""Those that need no value."""
