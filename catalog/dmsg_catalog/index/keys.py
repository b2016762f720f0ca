"""Item keys on disk: rows of float16, with no header."""

import os
import weakref
from pathlib import Path

import numkong
import numpy as np

from dmsg.errors import StoreError
from dmsg_catalog.space import Floats, Rows

STORED = np.dtype("<f2")


class KeyFile:
    """Indexed like an array. It reads where it could map: mapped pages would pile up in resident memory."""

    def __init__(self, path: Path, key_dim: int) -> None:
        self._path = path
        self._file = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._file)
        self._stride = key_dim * STORED.itemsize
        self.shape = (os.fstat(self._file).st_size // self._stride, key_dim)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Rows | slice) -> Floats:
        file, stride = self._file, self._stride
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(len(self))
            count = stop - start
            data = os.pread(file, count * stride, start * stride)
        else:
            count = len(rows)
            data = b"".join([os.pread(file, stride, offset) for offset in (rows * stride).tolist()])
        if len(data) != count * stride:
            raise StoreError(f"{self._path} was cut short while in use: build the catalog again")
        keys = np.empty((count, self.shape[1]), np.float32)
        if count:  # NumPy's own cast takes twenty times as long
            numkong.astype(np.frombuffer(data, np.float16).reshape(keys.shape), "float32", out=keys)
        return keys


Keys = Floats | KeyFile
