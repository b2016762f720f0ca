"""Files of a checkpoint, written so that a kill at any moment leaves each one whole."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.numpy
import safetensors.torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from torch import Tensor

from dmsg.errors import ModelError
from dmsg_catalog.store.files.folder import write_whole


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    on_cpu = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_whole(path, safetensors.torch.save(on_cpu))


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load(path.read_bytes())
    except (SafetensorError, FileNotFoundError) as error:
        raise ModelError(f"{path} is missing or damaged ({error}): train again, into a new folder") from None


def write_arrays(path: Path, arrays: dict[str, NDArray[Any]]) -> None:
    write_whole(path, safetensors.numpy.save(arrays))


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    return {name: tensor.numpy() for name, tensor in read_tensors(path).items()}
