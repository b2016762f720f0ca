"""The user's corrections to what the reader finds, and how messages name them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from dmsg.errors import CatalogError
from dmsg_catalog.reading.files.sheet import listed, show
from dmsg_catalog.schema.names import key
from dmsg_catalog.schema.roles import ROLES, role_named


@dataclass(frozen=True)
class Columns:
    """What to do where the reader's own choice is wrong. Names match in any case."""

    id: str | None = None
    title: str | None = None
    keep: tuple[str, ...] = ()  # columns to publish although they are not known to be public
    drop: tuple[str, ...] = ()  # columns to leave out
    encoding: str | None = None  # of a text file
    roles: Mapping[str, str] = field(default_factory=dict, hash=False)  # role: column, or "" for none

    def given_roles(self) -> dict[str, str]:
        roles = {_role(role): name or "" for role, name in self.roles.items()}
        return roles | {role: name for role, name in (("id", self.id), ("title", self.title)) if name}


def parse_roles(pairs: Iterable[str]) -> dict[str, str]:
    """From texts such as "price=Retail". Nothing after the sign means that no column has the role."""
    roles = {}
    for pair in pairs:
        role, sign, name = pair.partition("=")
        if not sign:
            raise CatalogError(f"give a role as ROLE=COLUMN, such as price=Retail, not {show(pair)}")
        roles[_role(role)] = name.strip()
    return roles


def _role(given: str) -> str:
    if (role := role_named(given)) not in ROLES:
        raise CatalogError(f"there is no role {show(given)}; the roles are {', '.join(ROLES)}")
    return role


def lookup(wanted: str, names: Sequence[str], option: str) -> str:
    """The column that the user means."""
    found = (
        [name for name in names if name == wanted]
        or [name for name in names if name.casefold() == wanted.strip().casefold()]
        or [name for name in names if key(name) == key(wanted) != ""]
    )
    if len(found) != 1:
        raise CatalogError(
            f"no column is named {show(wanted)}, as the {option} option has it; "
            f"the columns are {listed(names)}"
        )
    return found[0]


def with_flags(message: str) -> str:
    """A message for the command line: "the id-column option" becomes "--id-column"."""
    return re.sub(r"\bthe (\w+-column|role|encoding) option\b", r"--\1", message)
