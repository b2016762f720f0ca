"""Every error that DMSG raises on purpose. A message names the cause and, where there is one, the remedy.

DmsgError
├── RequestError   one field of a slate request is wrong
├── CatalogError   a catalog file, version or store cannot be used
│   └── StoreError the store cannot be reached or written; the input may be fine
├── ModelError     a model package, checkpoint or device cannot be used
└── DataError      a data directory or a source data set is wrong
"""


class DmsgError(Exception):
    """The root of the tree."""


class RequestError(DmsgError):
    def __init__(self, field: str, cause: str) -> None:
        super().__init__(f"{field}: {cause}")
        self.field = field
        self.cause = cause


class CatalogError(DmsgError):
    """A catalog file, version or store cannot be used."""


class StoreError(CatalogError):
    """The store cannot be reached or written."""


class ModelError(DmsgError):
    """A model package, checkpoint or device cannot be used."""


class DataError(DmsgError):
    """A data directory or a source data set is wrong."""
