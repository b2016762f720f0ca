"""Product feeds in XML: RSS and Atom, as Google and Meta take them."""

from collections import defaultdict
from io import BytesIO
from typing import Any
from xml.etree.ElementTree import Element, ParseError, XMLParser, iterparse

from dmsg.errors import CatalogError
from dmsg_catalog.reading.files.records import MAX_DEPTH, sheet_from_records
from dmsg_catalog.reading.files.sheet import Room, Sheet, check_size

_ITEMS = ("item", "entry", "product", "listing")
_GOOGLE = "{http://base.google.com/ns/1.0}"


def read_feed(data: bytes, encoding: str | None, room: Room) -> Sheet:
    """The parser fetches nothing, and stops entities that multiply."""
    records, open_items = [], 0
    try:
        for event, element in iterparse(BytesIO(data), ("start", "end"), XMLParser(encoding=encoding)):
            if _name(element) == "html":
                raise CatalogError("this is a web page, not a product feed; export the items again")
            if _name(element) in _ITEMS:
                open_items += 1 if event == "start" else -1
                if not open_items:
                    records.append({**element.attrib, **_fields(element, 0)})
                    check_size(len(records))
                    element.clear()
    except (ParseError, ValueError, LookupError) as error:
        raise CatalogError(f"this is not valid XML: {error}") from error
    if not records:
        raise CatalogError("this XML has no <item>, <entry> or <product>, so it is no product feed")
    return sheet_from_records(records, "an XML feed", room)


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2].lower()


def _fields(parent: Element, depth: int) -> dict[str, Any]:
    """An element that comes twice gives a list. Google's <g:title> wins over RSS's <title>."""
    from_google = {_name(child) for child in parent if child.tag.startswith(_GOOGLE)}
    fields = defaultdict(list)
    for child in parent:
        if child.tag.startswith(_GOOGLE) or _name(child) not in from_google:
            fields[_name(child)].append(_value(child, depth))
    return {name: values if len(values) > 1 else values[0] for name, values in fields.items()}


def _value(element: Element, depth: int) -> Any:
    if len(element) and not (element.text or "").strip() and depth < MAX_DEPTH:
        return _fields(element, depth + 1)
    return "".join(element.itertext()) or element.get("href")
