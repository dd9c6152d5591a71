"""The finder of a saved web page's article. What stands around it is labelled as boilerplate.

trafilatura tells which blocks are surely the article, and so where it lies. It also passes over captions, short replies
and the like. So a block that it does not choose is left out only if its markup, its links or its wording say so too.
"""

import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from importlib.util import find_spec
from itertools import accumulate, groupby

from selectolax.lexbor import LexborHTMLParser, LexborNode

from tts_server.documents import site_parts
from tts_server.documents.blocks import Block, Role
from tts_server.documents.document import Skipped
from tts_server.documents.html_roles import HEADING_LEVELS, Region

_MIN_LENGTH_OF_PROSE = 80
_MIN_LENGTH_OF_AN_ARTICLE = 200
_MAX_NOTICE_LENGTH = 600
_SHARE_IN_THE_BODY = 0.85
_SHARE_OF_TEASERS = 0.25
_SHARE_OF_A_LINK = 0.9
_SHARE_OF_LINKS = 0.5
_SHARE_OF_LINKS_IN_A_BOX = 0.15
_LETTERS_COMPARED = 40
_BELOW_ALL_HEADINGS = 7
_TEXT_TAGS = ("p", "ul", "ol", "dl", "li", "table", "figure", "blockquote", "pre")
_NOT_LETTERS = re.compile(r"[\W\d_]+")
_SENTENCE_END = re.compile(r"[^\W\d_]{2}[\"”’»)]?[.!?…。！？।؟](?:[\"”’»)]?\Z| )")


def label_boilerplate(
    tree: LexborHTMLParser, blocks: list[Block], regions: Sequence[Region], links: Mapping[int, int]
) -> None:
    """`links` has the characters of each block that link to other pages. The tree loses its scripts."""
    page = _Page(blocks, regions, links)
    if not page.is_from_a_site():
        return
    is_forum, title = site_parts.is_forum(tree), tree.css_first("head > title")
    # Without the `books` extra, the page's own markup has to tell.
    chosen = _chosen_by_trafilatura(tree, blocks) if find_spec("trafilatura") else set()
    comments = set() if is_forum else page.comments(chosen)
    if core := page.core(chosen, comments):
        for index in _Article(page, core, chosen, title.text() if title else "").boilerplate(comments):
            if not blocks[index].kind and (index in comments or not _is_speech(blocks[index])):
                blocks[index].kind = Skipped.BOILERPLATE


def _chosen_by_trafilatura(tree: LexborHTMLParser, blocks: Sequence[Block]) -> set[int]:
    """It writes formulas, numbers and marks in its own way, so only letters are compared, at either end of a block."""
    with warnings.catch_warnings():
        # Its downloader, which is not used here, warns of this as it is imported.
        warnings.filterwarnings("ignore", "SOCKS support")
        import trafilatura

    tree.strip_tags(["script", "style", "svg"])
    article = trafilatura.extract(tree.html or "", fast=True, include_comments=False) or ""
    lines = [_letters(line) for line in article.splitlines()]
    chosen = {end for line in lines if line for end in _ends(line)}
    return {index for index, block in enumerate(blocks) if not chosen.isdisjoint(_ends(_letters(block.text)))}


def _ends(letters: str) -> tuple[str, str]:
    return letters[:_LETTERS_COMPARED], letters[-_LETTERS_COMPARED:]


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", text)


class _Totals:
    """A number for each block, and their sum over any stretch of blocks."""

    def __init__(self, numbers: Iterable[int]) -> None:
        self._sums = [0, *accumulate(numbers)]
        self.all = self._sums[-1]

    def of(self, stretch: range) -> int:
        return self._sums[stretch.stop] - self._sums[stretch.start]


class _Page:
    """A page's blocks and regions, with the measures that tell its article from the rest."""

    def __init__(self, blocks: list[Block], regions: Sequence[Region], links: Mapping[int, int]) -> None:
        self.blocks = blocks
        inner = (region for region in regions if region.node.tag != "body")
        self.regions = sorted(inner, key=lambda region: (-region.blocks.start, region.blocks.stop))[::-1]
        """Each comes before those inside it."""
        self.texts = ["" if block.kind else block.text for block in blocks]
        self.length = _Totals(map(len, self.texts))
        self.links = _Totals(min(links.get(index, 0), len(text)) for index, text in enumerate(self.texts))
        self._has_menu = any(block.kind is Skipped.CONTENTS and links.get(i) for i, block in enumerate(blocks))
        self._idle_names: set[str] = set()
        self._words = {index for index, text in enumerate(self.texts) if text and not self.is_links(_only(index))}
        self.prose = {index for index in self._words if _is_prose(blocks[index])}

    def length_of(self, indexes: Collection[int]) -> _Totals:
        return _Totals(len(text) * (index in indexes) for index, text in enumerate(self.texts))

    def is_links(self, stretch: range) -> bool:
        return self.links.of(stretch) > _SHARE_OF_LINKS * self.length.of(stretch)

    def is_notice(self, stretch: range) -> bool:
        is_short = self.length.of(stretch) <= _MAX_NOTICE_LENGTH
        return is_short and any(site_parts.NOTICE.search(self.texts[index]) for index in stretch)

    def names(self, region: Region) -> set[str]:
        return site_parts.names_of(region.node, self.texts[region.blocks.start]) - self._idle_names

    def is_set_apart(self, region: Region) -> bool:
        """Whether its markup says that it is a part of the site."""
        is_named = not self.names(region).isdisjoint(site_parts.BOXES | site_parts.SURROUNDINGS)
        return is_named or site_parts.is_landmark(region.node) or site_parts.is_dialog(region.node)

    def is_from_a_site(self) -> bool:
        """A letter or a book has a header and a footer too, but no menu, form or notice in them."""
        text = range(min(self.prose, default=0), max(self.prose, default=0))
        if self._has_menu or any(self.is_links(_only(i)) for i in range(len(self.blocks)) if i not in text):
            return True
        return any(
            site_parts.is_dialog(region.node)
            or site_parts.is_form(region.node)
            or (self.is_set_apart(region) and (self.links.of(region.blocks) or self.is_notice(region.blocks)))
            for region in self.regions
        )

    def is_teaser(self, region: Region) -> bool:
        """A heading that leads to another page, and at most a few lines about that."""
        is_short = self.length.of(region.blocks) <= _MAX_NOTICE_LENGTH
        headings = (_only(index) for index in region.blocks if self.blocks[index].role is Role.HEADING)
        return is_short and any(self.links.of(each) > _SHARE_OF_A_LINK * self.length.of(each) for each in headings)

    def comments(self, chosen: set[int]) -> set[int]:
        """The blocks of readers' comments. Without an article before them they are a thread, and so text."""
        of_article = self.length_of(chosen & self.prose)
        paragraphs = {blocks.start: node.parent for node, blocks in self.regions if node.tag == "p"}
        found = {
            index
            for region in self.regions
            if not self.names(region).isdisjoint(site_parts.COMMENTS)
            if of_article.of(region.blocks) <= of_article.all / 2 and not region.node.css_first("h1")
            # An editor's comment stands among the text's own paragraphs.
            if region.node.tag != "p" and paragraphs.get(region.blocks.stop) != region.node.parent
            for index in region.blocks
        }
        prose = {index for index in self.prose if not self.is_notice(_only(index))}
        before = self.length_of(self._outside_boxes(prose) - found)
        return {index for index in found if before.of(range(index)) >= _MIN_LENGTH_OF_AN_ARTICLE}

    def core(self, chosen: set[int], comments: set[int]) -> set[int]:
        """The blocks that are surely the article: the prose that trafilatura chose, and that in `<main>`."""
        main = {index for each in self.regions if site_parts.is_main(each.node) for index in each.blocks}
        teasers = {index for each in self.regions if self.is_teaser(each) for index in each.blocks}
        words = {index for index in self._words - comments if not self.is_notice(_only(index))}
        prose = self.prose & words
        for candidates in (prose & (chosen | (main - teasers)), prose, words):
            if core := self._outside_boxes(candidates):
                # An article may itself be a list of things, each under a link.
                are_few = self.length_of(core & teasers).all <= _SHARE_OF_TEASERS * self.length_of(core).all
                return core - teasers if are_few else core
        return set()

    def _outside_boxes(self, candidates: set[int]) -> set[int]:
        """A wrapper of most of the text may have any name. So may its parts, as where a site calls each a widget."""
        length = self.length_of(candidates)
        boxes = [each for each in self.regions if 0 < length.of(each.blocks) <= length.all / 2]
        boxes = [each for each in boxes if self.is_set_apart(each) or site_parts.is_form(each.node)]
        named = defaultdict[str, set[int]](set)
        for box in boxes:
            for name in self.names(box):
                named[name].update(box.blocks)
        self._idle_names |= {
            name for name, blocks in named.items() if sum(length.of(_only(i)) for i in blocks) > length.all / 2
        }
        boxes = [each for each in boxes if self.is_set_apart(each) or site_parts.is_form(each.node)]
        return candidates - {index for box in boxes for index in box.blocks}


class _Article:
    """The place of a page's article, and the judge of the regions in it and around it."""

    def __init__(self, page: _Page, core: set[int], chosen: set[int], title: str) -> None:
        self._page = page
        self._core, self._chosen = page.length_of(core), page.length_of(chosen | core)
        self._last = max(core)
        around = [each for each in page.regions if self._core.of(each.blocks) >= _SHARE_IN_THE_BODY * self._core.all]
        self._main = next((each.blocks for each in around if site_parts.is_main(each.node)), range(len(page.blocks)))
        body = self._body(around) if around else self._loose_body(core)
        self._headline = self._headline_before(min(index for index in core if index in body), _letters(title))
        inside = [index for index in core if index in self._main]
        body = range(min(body.start, *inside), max(body.stop, max(inside) + 1))
        self._extent = range(min(body.start, body.start if self._headline is None else self._headline), body.stop)

    def _body(self, around: list[Region]) -> range:
        """The innermost element with most of the core, and those that are built like it, as a thread's posts are."""
        body = next((each.blocks for each in reversed(around) if each.node.tag == "article"), around[-1].blocks)
        shapes = {_shape(each.node) for each in around} - {None}
        twins = [
            each.blocks
            for each in self._page.regions
            if _shape(each.node) in shapes and self._core.of(each.blocks) <= self._core.all / 2
            if self._core.of(each.blocks) or not (self._page.is_links(each.blocks) or self._page.is_teaser(each))
        ]
        return range(min(each.start for each in (body, *twins)), max(each.stop for each in (body, *twins)))

    def _loose_body(self, core: set[int]) -> range:
        """Where no element holds the article, it runs on through the paragraphs and lists that follow its core."""
        stop = end = max(core) + 1
        for node, stretch in self._page.regions:
            if stretch.start == end:
                if node.tag not in _TEXT_TAGS and node.tag not in HEADING_LEVELS:
                    break
                end = stretch.stop
                stop = stop if node.tag in HEADING_LEVELS else end
        return range(min(core), stop)

    def _headline_before(self, first: int, title: str) -> int | None:
        """The site's name may be a heading and a part of the title too, but stands further from the text."""
        page = self._page
        headings = {i: _letters(page.texts[i]) for i in range(first) if page.blocks[i].role is Role.HEADING}
        whole = [i for i, letters in headings.items() if letters and letters == title and not page.is_links(_only(i))]
        likely = [i for i, letters in headings.items() if letters and (page.blocks[i].level == 1 or letters in title)]
        return max(whole or likely, default=None)

    def boilerplate(self, comments: set[int]) -> set[int]:
        page, found = self._page, set(comments)
        for region in page.regions:
            stretch = region.blocks
            is_wrapper = self._headline in stretch or self._core.of(stretch) > self._core.all / 2
            if stretch.start not in found and not is_wrapper and self._is_boilerplate(region):
                found.update(stretch)
        found.update(index for index in range(len(page.blocks)) if self._is_stray(index))
        found.update(self._lists_of_teasers())
        found.update([*self._scraps(found)])
        self._add_headings(found)
        return found

    def _is_boilerplate(self, region: Region) -> bool:
        if self._core.of(region.blocks) or not self._page.length.of(region.blocks):
            return False
        if site_parts.is_dialog(region.node) or site_parts.is_form(region.node):
            return True
        return self._is_surrounding(region) if self._is_outside(region.blocks) else self._is_box(region)

    def _is_outside(self, stretch: range) -> bool:
        return stretch.stop <= self._extent.start or stretch.start >= self._extent.stop

    def _is_surrounding(self, region: Region) -> bool:
        page, (node, stretch) = self._page, region
        if page.is_links(stretch) or page.is_teaser(region) or page.is_notice(stretch):
            return True
        # A recipe's ingredients may stand beside it.
        is_plain_list = not page.links.of(stretch) and node.css_first("li, td") is not None
        return stretch.start not in self._main or (page.is_set_apart(region) and not is_plain_list)

    def _is_box(self, region: Region) -> bool:
        """Whether a region amid the article is the site's. A name alone is not enough: a report has recommendations."""
        page, (node, stretch) = self._page, region
        is_named = not page.names(region).isdisjoint(site_parts.BOXES)
        if page.is_links(stretch):
            return is_named or (site_parts.is_landmark(node) and node.tag != "header")
        if not is_named or self._chosen.of(stretch) or node.tag in HEADING_LEVELS:
            return False
        length, links = page.length.of(stretch), page.links.of(stretch)
        is_label = length < _MIN_LENGTH_OF_PROSE and page.prose.isdisjoint(stretch) and not node.css_first("li, td")
        leads_away = links and (length <= _MIN_LENGTH_OF_AN_ARTICLE or links > _SHARE_OF_LINKS_IN_A_BOX * length)
        return bool(leads_away or is_label or page.is_notice(stretch) or site_parts.has_field(node))

    def _is_stray(self, index: int) -> bool:
        """Whether a block is the site's, though no element around it says so."""
        page, stretch = self._page, _only(index)
        text, is_link = page.texts[index], page.is_links(stretch)
        if self._core.of(stretch) or index == self._headline:
            return False
        if index not in self._extent:
            return index not in self._main or is_link or page.is_notice(stretch)
        if index > self._last and page.is_notice(stretch) and site_parts.LEGAL_NOTICE.search(text):
            return True
        return bool(site_parts.ADVERTISEMENT.fullmatch(text) or (is_link and site_parts.ACTION.fullmatch(text)))

    def _lists_of_teasers(self) -> Iterator[int]:
        """A title such as "Most read", and the links under it. Other lists of links are the article's own."""
        page, title = self._page, None
        for index, text in enumerate(page.texts):
            if title is not None and page.is_links(_only(index)):
                yield from (title, index)
            elif text:
                title = index if index != self._headline and site_parts.TEASERS_TITLE.fullmatch(text) else None

    def _scraps(self, found: set[int]) -> Iterator[int]:
        """The few words that are left between the site's parts."""
        texts = (index for index, text in enumerate(self._page.texts) if text)
        for is_found, run in groupby(texts, key=found.__contains__):
            indexes = list(run)
            stretch = range(indexes[0], indexes[-1] + 1)
            is_above_headline = self._headline is not None and stretch.stop <= self._headline
            most = _MAX_NOTICE_LENGTH if is_above_headline else _MIN_LENGTH_OF_PROSE
            is_little = self._page.length.of(stretch) < most
            if not is_found and self._is_outside(stretch) and is_little and not self._core.of(stretch):
                yield from indexes

    def _add_headings(self, found: set[int]) -> None:
        """A heading goes with what is under it."""
        level_below, has_boilerplate = 0, False
        for index, block in reversed(list(enumerate(self._page.blocks))):
            is_heading = block.role is Role.HEADING and index != self._headline
            has_boilerplate &= index != self._extent.stop - 1
            if index in found:
                has_boilerplate = True
            elif is_heading and has_boilerplate and level_below <= block.level:
                found.add(index)
            elif block.text:
                level_below, has_boilerplate = block.level if is_heading else _BELOW_ALL_HEADINGS, False


def _only(index: int) -> range:
    return range(index, index + 1)


def _is_prose(block: Block) -> bool:
    is_long = len(block.text) >= _MIN_LENGTH_OF_PROSE
    return block.role is not Role.HEADING and bool(is_long or _is_speech(block) or _SENTENCE_END.search(block.text))


def _is_speech(block: Block) -> bool:
    return bool(block.speaker or block.continues_speech)


def _shape(node: LexborNode) -> tuple[object, ...] | None:
    """What an element shares with the siblings that are built like it. A bare `<div>` may hold anything."""
    first_class = (node.attrs.get("class") or "").split()[:1]
    if not node.parent or (node.tag == "div" and not first_class):
        return None
    return node.parent.mem_id, node.tag, *first_class
