"""What a column's name says. Every pattern here matches the whole of a name's `key` or `meaning`."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache

Ranks = list[re.Pattern[str]]
LONGEST_NAME = 200  # characters that are looked at


def ranks(*patterns: str) -> Ranks:
    """Best first."""
    return [re.compile(pattern) for pattern in patterns]


_THING = "(item|product|prod|produit|producto|produkt|article|artikel|listing|entity|track|song)"
TITLES = ranks(
    "title",
    f"{_THING} ?(title|name)|post title",
    "name|display name",
    "titel|titre|titulo|titolo|tytul|nom|nombre|nome|naam|namn|navn|nazwa|nazev|(artikel)?bezeichnung"
    "|название|наименование|商品名|商品名称|名称|标题|タイトル|상품명",
    "nom (du |de l )?(produit|article)|nombre del? producto|nome (del |do )?prod(ott|ut)o|productnaam",
    "song|track",
)
LAST_TITLES = ranks(
    r"[\w ]+ (title|name)|(title|name) \w\w( \w\w)?",
    "product|item|article|artikel|produkt|produit|producto|designation|libelle|book|movie|film|game"
    "|dish|recipe",
    "album( name| title)?",
    "((item|product) )?description|text",
    "artist( name)?|model",
)
IDS = ranks(
    "(g )?id|object ?id",
    "seller ?sku",
    f"({_THING}|book|movie|film|show|game|app|recipe) ?id|persistent id|identifier|uuid|guid",
    "(spotify )?track uri|spotify (track )?(id|uri)|uri|release ?id",
    "(url )?handle|handle ?id",
)
# Shops leave these blank for some items.
STOCK_CODES = ranks(
    f"({_THING} ?)?sku|stock ?code|internal reference|default code",
    f"(?!track|song)({_THING}|order|part|bestell|art) ?(number|nummer|no|nr|code)|reference( number)?"
    "|артикул",
    "code|slug",
)
# These serve only where every item has one of its own.
LAST_IDS = ranks(
    r"[\w ]+ id", "variant sku", "asin ?1?", "gtin", "ean", "upc", "isbn ?(13)?", "barcode", "isrc", "key"
)
VARIANT_IDS = ranks("(variant|variation) id")
VECTORS = ranks("((item|product|track) )?(vector|embedding|latent)s?")
GROUPS = ranks(
    "(g )?item ?group( id)?|(variant|variation) group( id)?",
    "parent( product| item)?( id| sku| asin)?|(style|master) (id|sku|code|number)|main ?number",
    "(product )?group (id|code)",
    "(url )?handle|product id",
    "group",
)

_CURRENCY = "usd|eur|gbp|cad|aud|nzd|chf|jpy|cny|inr|brl|mxn|sek|nok|dkk|pln|czk"
_UNIT = (
    "k?g|grams|lbs?|oz|[cm]?m|in|inches|ft|m?l|ms|s|secs?|seconds|mins?|minutes|hours"
    "|w|v|gb|tb|mah|kcal|months|years|hz"
)
_LANGUAGE = "en|de|fr|es|it|nl|pl|pt|sv|da|cs|ja|zh|english"
_TAX = "(with |inc |incl |including |ex |excl |excluding )(vat|tax)|tax (included|excluded)|gross|brutto"
_HARMLESS = f"{_CURRENCY}|{_UNIT}|{_LANGUAGE}|{_TAX}|html|x y z|0 1|y n|yes no|required|optional|non editable"
_OWNER = (
    "g|google shopping|product|item|variants?|track|song|book|movie|film|recipe|fields|attributes?|details"
    "|specs|specifications|properties|options|dimensions|audio features|node|main|primary|hosted"
)
_PREFIX = re.compile(rf"^(({_OWNER}) )+")
_SUFFIX = re.compile(rf"(?<!listed)(?<!made)( ({_HARMLESS}|names?|values?|amount|text))+$")

_SALE_PRICE = "(sale|special|offer|promo|discount(ed)?) price"

# The roles of attributes. Unlike the patterns above, these match a name's `meaning`.
ROLE_NAMES = {
    "price": ranks(
        "price|current price|preis|prix|precio|prezzo|preco|prijs|pris|cena|цена|価格|价格|가격",
        "(regular|selling|sell|sales|final|actual|shop|shelf|start|our) price|verkaufspreis|vk( preis)?"
        "|prix (ttc|de vente)|pvp|prices? (regular|current)",
        "(list|retail|unit) ?price|price (each|per unit)|retail",
        _SALE_PRICE,
        "msrp|rrp|mrp|market price",
    ),
    "sale_price": ranks(_SALE_PRICE),
    "sku": ranks("sku|(seller|code) sku|stock ?code"),
    "category": ranks(
        "categor(y|ies)( path| tree| (level |l)?1)?|kategorien?|categorias?|kategoria|категория|categorie"
        "|warengruppe",
        "(artist |playlist )?genres?|listed in",
        "(article )?type|sub ?category|aisle",
        "master category|department|dept|collections?|section|cuisine|group|family",
        "(google product|fb product) category",
    ),
    "brand": ranks(
        "brands?|marke|marque|marca|merk|marka|бренд", "vendor|manufacturer|hersteller|make|maker|designer"
    ),
    "tags": ranks("tags?", "keywords|search keywords|moods?|themes|subjects|topics"),
    "description": ranks(
        "description|(detail )?desc|body|beschreibung"
        "|descripcion|descrizione|descricao|opis|popis|omschrijving|описание",
        "(short|long|full) ?description|summary|overview|synopsis|plot|abstract|about|blurb|excerpt",
    ),
    "colour": ranks(
        "(base |available )?colou?rs?( group| family)?|farbe|couleur|colore|cor|kleur|kolor|barva|farg|цвет"
    ),
    "size": ranks("(available )?sizes?|grosse|groesse|taille|talla|taglia|maat|rozmiar|velikost|размер"),
    "gender": ranks("gender|sex|geschlecht"),
    "image": ranks(
        "(image|img|picture|photo|bild)s?( src| url| link)?s?( 1)?|imageurl|(base|featured) image( url)?",
        "(thumbnail|cover|poster|artwork|album images?|small image)( image| art)?( url| link)?|image ?1",
    ),
    "link": ranks(
        "link|url|permalink|href|page url|web url|online store url|external urls? spotify", "url key|page"
    ),
    "artist": ranks(
        "artists?", "performers?|interpret|kunstler|artiste|artista|singers?|band", "album artists?"
    ),
    "author": ranks("authors?|autor|auteur|autore|writers?|written by"),
    "album": ranks("album( title)?"),
    "year": ranks(
        "year|jahr|annee|ano|anno|rok|год",
        "(album |album release |released? |(original )?publication |published |start |model )year"
        "|year (published|released|of (release|publication))|released|published|vintage",
    ),
    "date": ranks(
        "(album )?(release|publication|published|publish|air) date|released|published"
        "|date (published|released)",
        "date|datum|(date )?added|added at|published at|created( at)?|launch date",
    ),
}
PROSE = re.compile(r"description|beschreibung|\b(body|html|content|excerpt|summary|lyrics)\b")
VARYING = re.compile(r"option ?\d|option value \d|colou?r|size|variant id")
# What one variant never takes from another.
OWN = re.compile("barcode|ean|upc|gtin|mpn|(compare at|sale) price")
LISTS = re.compile(r"\b(tags|genres|categories|keywords|collections|moods|materials|themes|subjects|ids)$")
# These are lists only where some cell holds several values.
MAY_BE_LISTS = re.compile(
    "(available )?(size|colou?r)s|genre( s)?|collection|listed in|mood|diet(ary)?|allergens|labels"
    "|platforms|cast|actors|directors|languages"
)
ALWAYS_TEXT = re.compile(
    r"\b(sku|barcode|ean\d*|upc|gtin|isbn\d*|asin\d*|mpn|zip|postcode|postal code|phone|version"
    r"|name|title|artist|album|brand|vendor)$"
)

# Words that make "... name" and "... id" describe something other than the item.
_OTHER = re.compile(
    r"\b(album|artists?|attribute\d*|author|billing|brand|buyer|category|channel|collection|colou?r|contact"
    r"|customer|department|download|file|first|genre|group|image|internal|label|language|last"
    r"|manufacturer|meta"
    r"|option\d*|owner|page|parent|playlist|seller|seo|shipping|shop|store|supplier|tax|type|user|vendor"
    r"|youtube)\b"
)
_UNTAXED = re.compile(r"(ex|excl|excluding)[\W_]*(vat|tax)|tax[\W_]*excluded", re.IGNORECASE)
_BRACKETS = re.compile(r"\([^()]*\)|\[[^][]*\]")


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"(?<=\w) ?#", " number", name))
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", spaced.casefold()))
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", plain)))


def key(name: str) -> str:
    """A name as plain lower-case words: "Artist Name(s)", "artistName" and "ARTIST_NAME" are one."""
    return _key(name[:LONGEST_NAME])


@lru_cache(4_096)
def _key(name: str) -> str:
    return _words(_BRACKETS.sub("", name) or name)


def meaning(name: str) -> str:
    """A name without the words that change nothing: "Variant Price (USD)" is "price".

    Any other word stays, in brackets too, so that "Price (wholesale)" is not taken for the price.
    """
    return _meaning(name[:LONGEST_NAME])


@lru_cache(4_096)
def _meaning(name: str) -> str:
    return "" if name.startswith("_") else _SUFFIX.sub("", _PREFIX.sub("", _words(name)))


def ranked(names: Iterable[str], patterns: Ranks) -> Iterator[list[str]]:
    """The names of each rank that has any, best first."""
    keys = {name: key(name) for name in names}
    for rank in patterns:
        loose = rank.pattern.startswith(r"[\w ]+")
        found = [name for name, k in keys.items() if rank.fullmatch(k) and not (loose and _OTHER.search(k))]
        if found:
            yield found


def named_for(role: str, names: Iterable[str]) -> list[str]:
    """The names that fit an attribute's role, best first."""
    # A shopper pays the tax, so a price without it comes after its twin.
    meanings = {name: meaning(name) for name in sorted(names, key=lambda name: bool(_UNTAXED.search(name)))}
    return [name for rank in ROLE_NAMES[role] for name in meanings if rank.fullmatch(meanings[name])]
