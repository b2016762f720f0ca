"""DMSG turns a text prompt into a slate.

>>> import dmsg
>>> slate = dmsg.load().generate("camera kit for travel", size=5)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from catalog.errors import CatalogError, DataError, DmsgError, ModelError, RequestError

if TYPE_CHECKING:
    from catalog.reading import Columns
    from dmsg.api import DMSG, load
    from inference.request import Slate, SlateItem

__all__ = [
    "DMSG",
    "CatalogError",
    "Columns",
    "DataError",
    "DmsgError",
    "ModelError",
    "RequestError",
    "Slate",
    "SlateItem",
    "load",
]

_ON_FIRST_USE = {
    "Columns": "catalog.reading",
    "DMSG": "dmsg.api",
    "load": "dmsg.api",
    "Slate": "inference.request",
    "SlateItem": "inference.request",
}


def __getattr__(name: str) -> Any:
    """`dmsg --help` imports this module too, and should not wait for ONNX Runtime."""
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module 'dmsg' has no attribute {name!r}")
    return getattr(import_module(_ON_FIRST_USE[name]), name)
