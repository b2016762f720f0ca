"""Files that are about people, not products. Served as a catalog, they would publish those people."""

import re

import pyarrow.compute as pc

from dmsg.errors import CatalogError
from dmsg_catalog.reading.cells.text import joined
from dmsg_catalog.reading.files.sheet import Table, listed
from dmsg_catalog.schema.names import key, meaning, named_for

# Some shops call an item's own code its order number, so one sign alone is not enough.
_ORDER = re.compile(
    r"(amazon |sales )?(order|invoice|transaction|receipt|basket|cart) ?(id|number|no|nr|date|status|total)"
    r"|(financial|fulfil+ment|payment) (status|method)|line ?items? .+|paid at|(purchase|sale) date|date paid"
    r"|bestell(nummer|datum)|rechnungsnummer|order|invoice"
)
_BUYER = re.compile(
    r"(billing|bill to|ship to|buyer|recipient) .+|(shipping|ship|delivery) (name|street|address.*|zip|city)"
    r"|(customer|client|member|subscriber|user) ?(id|name|e ?mail|number|no)|customer|buyer|kunde(nnummer)?"
)
_PERSON = re.compile(
    r"(first|last|full|given|family) ?name|surname|vorname|nachname|date of birth|total (spent|orders)"
    r"|accepts (email )?marketing"
)
_CONTACT = re.compile(
    r"(billing |customer |default address )?(e ?mail( address)?|(tele)?phone( number)?|mobile)"
)
_STREET, _POSTCODE = re.compile("(street )?address ?1?|street"), re.compile("post(al )?code|zip( code)?")
_QUANTITY = re.compile("qty|quantity|menge|(qty|quantity) (ordered|purchased)")
_PRODUCT_ROLES = ("price", "sku", "category", "brand", "description", "artist", "author")


def refuse_people(table: Table) -> None:
    def signs(pattern: re.Pattern[str]) -> list[str]:
        return [name for name in table if pattern.fullmatch(key(name))]

    orders, buyers, people, contacts = map(signs, (_ORDER, _BUYER, _PERSON, _CONTACT))
    quantities = [name for name in table if _QUANTITY.fullmatch(meaning(name))]
    numbers = [name for name in orders if key(name) != "order"]  # alone, that is a place in a list
    lines = quantities and any(_repeats(table, name) or key(name).endswith("id") for name in numbers)
    # A shop's own "buyer" may be named beside its stock.
    lines = lines or (quantities and any(not key(name).startswith("buyer") for name in buyers))
    if len(numbers) > 1 or (orders and buyers) or (numbers and (people or contacts)) or lines:
        raise CatalogError(
            f"this is a file of orders, not a catalog: it has {listed([*orders, *buyers, *contacts][:4])}. "
            "Export the products instead. To train on orders, use `dmsg data orders`"
        )
    contacts += signs(_STREET) if signs(_POSTCODE) else []
    about_products = any(named_for(role, table) for role in _PRODUCT_ROLES)
    personal = [*people, *buyers]
    nameless = not about_products and not any(key(name) == "title" for name in table)
    if (contacts and nameless) or (len(personal) > 1 and nameless) or (contacts and len(people) > 1):
        raise CatalogError(
            f"this is a file of customers, not a catalog: it has {listed([*personal, *contacts][:4])}. "
            "Export the products instead"
        )


def _repeats(table: Table, name: str) -> bool:
    column = joined(table[name])
    return bool(pc.count_distinct(column).as_py() < len(column) - column.null_count)
