"""What a column's name says: which row is the header, and which columns are the id and the title."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from dmsg.errors import CatalogError
from dmsg_catalog.reading.sheet import show

HEADER_ROWS = 50  # how far down a header may be


@dataclass(frozen=True)
class Columns:
    """What to do where the reader's own choice is wrong. Names match in any case."""

    id: str | None = None
    title: str | None = None
    keep: tuple[str, ...] = ()  # attributes to publish although they look internal
    drop: tuple[str, ...] = ()  # attributes to leave out
    encoding: str | None = None  # of a text file


def _ranks(*ranks: str) -> list[re.Pattern[str]]:
    return [re.compile(rank) for rank in ranks]


# Each pattern matches a whole `key`. Best first: two columns of one rank are ambiguous.
_THING = "(item|product|produit|producto|produkt|article|artikel|listing|entity|track|song)"
TITLES = _ranks(
    "title",
    f"{_THING} ?(title|name)|post title",
    "name|display name",
    "titel|titre|titulo|titolo|tytul|nom|nombre|nome|naam|namn|navn|nazwa|nazev|(artikel)?bezeichnung"
    "|название|наименование|商品名|商品名称|名称|标题|タイトル|상품명",
    "song|track",
)
LAST_TITLES = _ranks(
    r"[\w ]+ (title|name)|(title|name) \w\w( \w\w)?",
    "product|item|article|artikel|produkt|produit|producto|designation|libelle",
    "album( name| title)?",
    "((item|product) )?description|text",
    "artist( name)?",
)
IDS = _ranks(
    "(g )?id",
    "seller ?sku",
    f"{_THING} ?id|persistent id|identifier|uuid|guid",
    "(spotify )?track uri|spotify (track )?(id|uri)|uri|release ?id",
    "(url )?handle|handle ?id",
)
# Shops leave these blank for some items.
STOCK_CODES = _ranks(
    f"({_THING} ?)?sku|stock code",
    f"(?!track|song)({_THING}|order|part|bestell|art) ?(number|nummer|no|nr|code)|reference|артикул",
    "code|slug",
)
# These serve only where every item has one of its own.
LAST_IDS = _ranks(r"[\w ]+ id", "asin ?1?", "gtin", "ean", "upc", "isbn ?(13)?", "barcode", "isrc", "key")
ARTISTS = _ranks(
    "(track )?artists?( ?names?)?",
    "performers?|interpret|kunstler|artiste|artista",
    "album artists?( names?)?",
)
VECTORS = _ranks("((item|product|track) )?(vector|embedding|latent)s?")

# Words that make "... name" and "... id" describe something other than the item.
_OTHER = re.compile(
    r"\b(album|artists?|attribute\d*|author|brand|category|channel|collection|colou?r|customer|download|file"
    r"|first|genre|group|image|label|language|last|manufacturer|meta|option\d*|owner|page|parent|playlist"
    r"|seller|seo|shop|store|supplier|tax|type|user|vendor|youtube)\b"
)
INTERNAL = re.compile(
    r"(?<!shipping )(?<!delivery )\b(unit|item)?cost(s|price)?\b"
    r"|\b(cogs|margin|markup|profit|commission|wholesale|supplier|admin|confidential)\b"
    r"|\b(internal|private)($| (notes?|comments?|remarks?|id|code|ref|reference|sku|name|use|image|url)\b)"
    r"|\b(password|secret|token|e ?mail|einkaufspreis|lieferant|ek|prix d achat|added by|bin picking)\b"
    r"|\b(purchase|purchasing|buy|buying|vendor) ?(prices?|notes?)\b|\b(api|licen[cs]e|serial) keys?\b"
    r"|\bdownload(able)?s? (\d+ )?(url|link|file|path)s?\b|^downloads (name|id)$|\bfile ?path\b"
    r"|^((collection|staff) )?notes?$"
)
STATE = re.compile("(is )?(published|visible|active)|(product )?status")
PROSE = re.compile(r"description|beschreibung|\b(body|html|content|excerpt|summary|lyrics)\b")
LISTS = re.compile(r"\b(tags|genres|categories|keywords|collections|moods|materials|ids)$")
ALWAYS_TEXT = re.compile(
    r"\b(sku|barcode|ean|upc|gtin|isbn\d*|asin\d*|mpn|zip|postcode|postal code|phone|version"
    r"|name|title|artist|album|brand|vendor)$"
)
IDENTITY = re.compile("(track )?album( name| title)?|brand|vendor|manufacturer|author")


def key(name: str) -> str:
    """A name as plain lower-case words: "Artist Name(s)", "artistName" and "ARTIST_NAME" are one."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"\([^()]*\)|\[[^][]*\]", "", name[:200]) or name)
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", words.casefold()))
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", plain)))


def ranked(names: Iterable[str], ranks: list[re.Pattern[str]]) -> Iterator[list[str]]:
    """The names of each rank that has any, best first."""
    keys = {name: key(name) for name in names}
    for rank in ranks:
        loose = rank.pattern.startswith(r"[\w ]+")
        found = [name for name, k in keys.items() if rank.fullmatch(k) and not (loose and _OTHER.search(k))]
        if found:
            yield found


def lookup(wanted: str, names: Sequence[str], option: str) -> str:
    """The column that the user means."""
    found = (
        [name for name in names if name == wanted]
        or [name for name in names if name.casefold() == wanted.strip().casefold()]
        or [name for name in names if key(name) == key(wanted) != ""]
    )
    if len(found) != 1:
        raise CatalogError(f"{option}: no column is named {show(wanted)}; the columns are {listed(names)}")
    return found[0]


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 20} more" if len(names) > 20 else ""
    return ", ".join(map(show, names[:20])) + more


def roles(cells: Sequence[str], columns: Columns) -> int:
    """How many of a title and an id these cells name."""
    short = [cell for cell in cells if 0 < len(cell) <= 200]
    keys = {key(cell) for cell in short}
    return sum(
        (given is not None and key(given) in keys) or any(rank.fullmatch(k) for rank in ranks for k in keys)
        for given, ranks in ((columns.title, TITLES), (columns.id, IDS + STOCK_CODES))
    )


def find_header(rows: Sequence[Sequence[str]], columns: Columns) -> tuple[int, tuple[int, int]]:
    """The header's place among a file's first rows, and a score to compare with other readings of the file.

    Titles and export details above it are narrow. Below the first full row, where data may have begun,
    it takes both a title's name and an id's to make a header.
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    widest = max(filled, default=0)
    if not widest:
        return 0, (0, 0)
    full, best = filled.index(widest), (0, (-1, 0))
    for place, row in enumerate(rows):
        if not filled[place] or (place > full and best[1][0] == 2):
            continue
        found = roles(row, columns)
        wide = filled[place] * 2 > widest or (found and len(row) > 1 and not any(filled[:place]))
        sure = found == 2 or (found and columns.title)
        if (sure or (place <= full and wide)) and (found, filled[place]) > best[1]:
            best = place, (found, filled[place])
    return best
