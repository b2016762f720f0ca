"""The columns and values by which shops say that an item is hidden or sold out. Names go by `meaning`."""

import re
from dataclasses import dataclass

from dmsg_catalog.schema.names import meaning

_NO = "false|falsch|faux|falso|no|nein|non|nee|não|n|f|0|-1|off"
_YES = "true|wahr|vrai|verdadero|yes|ja|oui|si|sí|sì|sim|y|t|x|1|on"
_GONE = (
    "draft|archived?|inactive|disabled|hidden|private|unlisted|unpublished|pending|trash|deleted|removed|paused"
    "|staging|discontinued|retired|expired|offline|sold|soldout|outofstock|oos|nostock|notinstock|outofprint"
    "|(currently|temporarily)?(unavailable|outofstock|soldout|discontinued)\\w*|nolongeravailable|comingsoon"
    "|not(available|forsale|visible|published|active)"
    "|ausverkauft|nichtlieferbar|nichtverfügbar|épuisé|rupturedestock|agotado|esaurito|uitverkocht"
)
_THERE = (
    "active|publish(ed)?|enabled|live|online|public|visible|catalog|search|catalogsearch|instock|lowstock"
    "|unlimited"
    "|available(fororder)?|(on)?backorder|preorder|limited(availability)?|forsale|notvisibleindividually"
)


@dataclass(frozen=True)
class State:
    names: str
    off: str  # the values, as `plain` spells them, that take an item off sale
    is_stock: bool = False  # it speaks of stock, so it overrules a count, and is not a choice to hide

    def says_off(self, value: object) -> bool:
        return value is not None and bool(re.fullmatch(self.off, plain(value)))


IN_STOCK = State(
    "(is )?in ?stock|availability|(stock|inventory|availability) status|(is )?available( for sale)?"
    "|lieferbar|verfugbar(keit)?|disponible|disponibilite|op voorraad",
    f"{_NO}|{_GONE}",
    is_stock=True,
)
STATES = (
    IN_STOCK,
    State("(is )?(sold ?out|out of stock)", _YES, is_stock=True),
    State("(is )?published( on online store)?|online", f"{_NO}|{_GONE}|2"),  # Magento's 2 is "disabled"
    State(
        "(is )?(visible|active|enabled|listed|playable)|aktiv|actif|activo|attivo|ativo|actief"
        "|visibility( in catalog)?|catalog visibility|allow purchases"
        "|purchasable|for sale|can be sold|sale ok|sellable|(square )?online (item )?visibility",
        f"{_NO}|{_GONE}",
    ),
    State("((post|listing) )?status|state", f"{_GONE}|false|0|2"),  # not "N", which may stand for new
    State("(is )?(hidden|draft|archived|deleted|disabled|discontinued)|pause", f"{_YES}|ads|all"),
)
ONLY_AS_A_VARIANT = "notvisibleindividually"
COUNTS = re.compile(
    "((current|total) )?(stock|inventory)( (qty|quantity|level|count|on hand))?|(lager)?bestand|on hand"
    "|(qty|quantity|units)( (on hand|available|in stock|to sell on facebook))?|(is )?in ?stock|available"
    "|(available|stock) (qty|quantity|stock)|current quantity .+|stock on hand|(stock|inventory) available"
    "|quantite( en stock)?|existencias|giacenza|voorraad"
)
EXPIRY = re.compile("expiration date")
# Columns that make a count of nought no bar to a sale, and the values that do so. "" is a blank cell.
SELLS_WITHOUT_STOCK = {
    "inventory (tracker|management)": "",
    "inventory tracking|track inventory|manage stock": f"none|{_NO}",
    "inventory policy|continue selling when out of stock": f"continue|{_YES}",
    "last ?stock": _NO,
    "backorders( allowed)?|allow backorders": f"notify|2|{_YES}",
}
COUNTED_BY_PRODUCT = ("inventory tracking|track inventory", "(by)?product")
KNOWN_VALUE = re.compile(f"{_NO}|{_YES}|{_GONE}|{_THERE}|ads|all")


def plain(value: object) -> str:
    """ "Out of stock", "out_of_stock" and "https://schema.org/OutOfStock" are all "outofstock"."""
    text = str(value).casefold().rpartition("schema.org/")[2].removesuffix(".0")
    return text if re.fullmatch(r"-?[\d.,]+", text) else re.sub(r"[\W_]", "", text)


def state_named(name: str) -> State | None:
    return next((state for state in STATES if re.fullmatch(state.names, meaning(name))), None)


def is_count(value: object) -> bool:
    return bool(re.fullmatch(r"-?\d[\d.,]*", plain(value)))


def is_no(value: object) -> bool:
    return bool(re.fullmatch(_NO, plain(value)))


def is_none_left(value: object) -> bool:
    return bool(re.fullmatch(r"-[\d.,]+|[0.,]+", plain(value))) or IN_STOCK.says_off(value)
