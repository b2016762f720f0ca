"""DMSG turns a text prompt into a slate.

>>> import dmsg
>>> slate = dmsg.load().generate("camera kit for travel", size=5)
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from dmsg.errors import CatalogError, DataError, DmsgError, ModelError, RequestError, StoreError

if TYPE_CHECKING:
    from dmsg.api import DMSG, load
    from dmsg.inference.request import Slate, SlateItem
    from dmsg_catalog.reading import Columns
    from dmsg_catalog.store.versions import Store

# Both libraries read these once, on import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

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
    "Store",
    "StoreError",
    "load",
]

_ON_FIRST_USE = {
    "Columns": "dmsg_catalog.reading",
    "DMSG": "dmsg.api",
    "load": "dmsg.api",
    "Store": "dmsg_catalog.store.versions",
    "Slate": "dmsg.inference.request",
    "SlateItem": "dmsg.inference.request",
}


def __getattr__(name: str) -> Any:
    """`dmsg --help` imports this module too, and should not wait for ONNX Runtime."""
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module 'dmsg' has no attribute {name!r}")
    return getattr(import_module(_ON_FIRST_USE[name]), name)
