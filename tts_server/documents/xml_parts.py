"""The XML files in an archive, which say how its text is arranged."""

from typing import TypeAlias

from lxml import etree

from tts_server.documents.archive import Archive
from tts_server.documents.blocks import one_line

Node: TypeAlias = etree._Element


def read_xml(archive: Archive, path: str, *, is_strict: bool = False) -> Node:
    """Unless it `is_strict`, slips such as a bare `&` are forgiven, as they are by e-readers. Nothing is fetched."""
    parser = etree.XMLParser(recover=not is_strict, resolve_entities=False, no_network=True)
    try:
        root: Node | None = etree.fromstring(archive.read_markup(path).lstrip(), parser)
    except etree.XMLSyntaxError:
        root = None
    if root is None:
        raise archive.damage(f"{path} is not XML")
    return root


def serialized(root: Node, doctype: str | None = None) -> bytes:
    """The file of a tree, in UTF-8."""
    content: bytes = etree.tostring(root.getroottree(), encoding="UTF-8", xml_declaration=True, doctype=doctype)
    return content


def child_of(parent: Node, name: str) -> Node:
    """The child with this name. If there is none, it becomes the first."""
    if (child := parent.find(f"{{*}}{name}")) is None:
        parent.insert(0, child := parent.makeelement(etree.QName(etree.QName(parent).namespace, name)))
    return child


def local_name(node: Node) -> str:
    return str(node.tag).rpartition("}")[2]


def text_of(node: Node | None) -> str | None:
    return None if node is None else one_line("".join(map(str, node.itertext()))) or None


def text_in(node: Node, *tags: str) -> str:
    """The text of the elements with these tags, joined as it stands."""
    return "".join(each.text or "" for each in node.iter(*tags))


def attribute(node: Node | None, name: str) -> str | None:
    """The value of an attribute, in whichever namespace."""
    attributes = {} if node is None else node.attrib
    return next((str(value) for key, value in attributes.items() if str(key).rpartition("}")[2] == name), None)
