"""The markup and wording by which a web site's own parts show: its controls, landmarks, boxes and notices."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from tts_server.text.patterns import words

_MAX_CONTROL_LENGTH = 200
_CONTROLS = (
    'button, [role="button"], noscript, [aria-hidden="true"], .mw-editsection, .mw-jump-link, a.headerlink, .skip-link'
)
_TITLES = words("h1 h2 h3 h4 h5 h6 summary dt th")

_LANDMARK_TAGS = words("header footer aside nav menu search")
_LANDMARK_ROLES = words("banner contentinfo complementary navigation menu menubar search toolbar")
_DIALOG_ROLES = words("dialog alertdialog")
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# A blog gives a post a class for each of its subjects, and a layout says what it has or lacks.
_NOT_A_NAME = re.compile(r"(?:tag|category|topic|author|has|with|no|is|not|show|hide)[-_]|.*[-_](?:with|has|no)[-_]")
BOXES = words(
    """ad ads adsbygoogle advert advertisement advertising breadcrumb breadcrumbs catlinks consent cookie cookies cta
    gdpr login menu modal nav navbar navbox navigation newsletter noprint outbrain pager pagination paywall popular
    popup printfooter promo recirc recirculation recommendations recommended related relatedposts share sharedaddy
    sharing signin signup social sponsored subscribe subscription taboola tags teaser teasers toolbar trending"""
)
"""The words that name a site's box, even amid the article."""
SURROUNDINGS = words("banner copyright footer header masthead rail sidebar topbar widget widgets")
"""The words that name a part of the site outside the article, and may name a part of the article inside it."""
COMMENTS = words("comments comment commentlist disqus respond")

_FORUM = re.compile(r"DiscussionForumPosting|QAPage|(?i:(?<![a-z])(?:forum|thread|viewtopic|phpbb|discourse)(?![a-z]))")
ADVERTISEMENT = re.compile(
    r"\W*(?:advert(?:isement)?s?|sponsored(?: content| links)?|anzeige|werbung|publicidade?|publicité|pubblicità"
    r"|广告|広告|(?:story|article) continues (?:below|after)(?: this)?(?: ad| advertisement)?)\W*",
    re.IGNORECASE,
)
ACTION = re.compile(
    r"(?:\W*(?:share|this|on|via|by|to|us|follow|tweet|pin it|save|print|e-?mail|copy link|reply|quote|report|edit|post"
    r"|facebook|twitter|x|linkedin|whatsapp|reddit|pinterest|telegram|teilen|drucken|partager|compartir"
    r"|\d*+ ?comments?)\b){1,12}\W*",
    re.IGNORECASE,
)
"""The words of a link that does something with the page."""
TEASERS_TITLE = re.compile(
    r"\W*(?:related(?: (?:articles|stories|posts|content|news|coverage))?|most (?:read|popular|viewed)"
    r"|more (?:from|on|in|like|stories|news|must-reads)\b.{0,40}|you (?:may|might) (?:also )?(?:like|enjoy)"
    r"|recommended(?: for you)?|share(?: this)?(?: \w+)?|follow us|mehr zum thema|lesen sie auch|[àa] lire aussi"
    r"|trending(?: now)?|read (?:more|next)|te puede interesar|leggi anche)\W*",
    re.IGNORECASE,
)
NOTICE = re.compile(
    r"©|\(c\) ?\d{4}|\bcopyright \d{4}|all rights reserved|alle rechte vorbehalten|tous droits réservés"
    r"|derechos reservados|版权所有|\Askip to (?:main )?content"
    r"|\b(?:we|site|website) (?:also )?uses? cookies|\baccept (?:all )?cookies|\bcookie (?:policy|settings|preferences)"
    r"|\b(?:verwende|nutz|utili[sz])\w+ (?:des |de |i )?cookies?\b|\b(?:enable|requires?) javascript"
    r"|\b(?:subscribe|sign up) (?:to|for) (?:our|the) (?:\w+ ){0,2}newsletter",
    re.IGNORECASE,
)
"""Wording that is the site's, where it stands outside the article."""
LEGAL_NOTICE = re.compile(
    r"\A(?:(?:Copyright|©|\(c\)) ?)+\d{4}|(?i:all rights reserved)|\A(?:We|This \w+) uses? cookies"
)
"""Wording that is the site's even in the article's last lines."""


def find_controls(tree: LexborHTMLParser) -> set[int]:
    """The `mem_id` of each menu of choices, button, icon and notice about scripts."""
    controls = (node for node in tree.css(_CONTROLS) if _is_control(node))
    return {node.mem_id for node in (*controls, *tree.css("select"))}


def _is_control(node: LexborNode) -> bool:
    """Such elements also hold an initial, a word of a sentence, a question that unfolds, or the whole page."""
    text, parent = " ".join(node.text().split()), node.parent
    if parent is None or len(text) > _MAX_CONTROL_LENGTH or (len(text) == 1 and text.isalnum()):
        return False
    if node.tag == "button" or node.attrs.get("role") == "button":
        is_in_sentence = parent.tag in ("p", "li") and any(map(str.isalpha, parent.text(deep=False)))
        is_title = node.tag in _TITLES or (parent.tag in _TITLES and not parent.text(deep=False).strip())
        return not (is_in_sentence or is_title or text.endswith("?") or node.css_first("h1, h2, h3, h4, p"))
    return node.tag == "noscript" or not (text.endswith((".", "!", "?", "。")) and " " in text)


def is_landmark(node: LexborNode) -> bool:
    return node.tag in _LANDMARK_TAGS or node.attrs.get("role") in _LANDMARK_ROLES


def is_dialog(node: LexborNode) -> bool:
    """The element has also been used for a conversation, which has nothing to press."""
    return (node.tag == "dialog" and node.css_first("a, button, input") is not None) or node.attrs.get(
        "role"
    ) in _DIALOG_ROLES


def is_main(node: LexborNode) -> bool:
    return node.tag == "main" or node.attrs.get("role") == "main"


def is_form(node: LexborNode) -> bool:
    return node.tag == "form" and has_field(node)


def has_field(node: LexborNode) -> bool:
    """A list of things to tick off is no form."""
    return node.css_first('textarea, input:not([type="checkbox" i], [type="radio" i], [type="hidden" i])') is not None


def names_of(node: LexborNode, opening: str) -> set[str]:
    """The words of an element's classes and id. An id that was made from its `opening` words says nothing."""
    names = [name for name in (node.attrs.get("class") or "").split() if not _NOT_A_NAME.match(name)]
    of_id = {part.lower() for part in _NAME_PART.findall(node.id or "")}
    of_id.difference_update(re.findall("[a-z]+", opening[:100].lower()))
    return {part.lower() for name in names for part in _NAME_PART.findall(name)} | of_id


def is_forum(tree: LexborHTMLParser) -> bool:
    """Whether the page says that it is a thread, whose comments are its text."""
    declared = [node.text() for node in tree.css('script[type="application/ld+json"]')]
    for node in tree.css('body, main, [itemtype], meta[name="generator" i], link[rel="canonical"]'):
        declared += filter(None, node.attributes.values())
    title = tree.css_first("head > title")
    site = re.split(r" [|–—-] ", title.text())[1:] if title else []
    return any(map(_FORUM.search, [*declared, *site]))
