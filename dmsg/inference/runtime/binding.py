"""A graph bound to fixed buffers on its device, as CUDA graphs need."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from dmsg.errors import DmsgError, ModelError
from dmsg.inference.runtime.providers import Target, clear_engines, open_session

Arrays = Mapping[str, NDArray[Any]]


class DeviceThread:
    """The one thread that captures and replays a device's CUDA graphs, and so owns its buffers."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._thread = ThreadPoolExecutor(1, f"dmsg-{target.device}")

    def run[T](self, job: Callable[[], T]) -> T:
        """Whatever fails on the device, such as an allocation or a capture, is a ModelError."""
        try:
            return self._thread.submit(job).result()
        except DmsgError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise ModelError(f"{self.target.provider} failed: {error}") from error


class BoundGraph:
    """Inputs and outputs keep their shapes and addresses for life. Use it on its device's thread alone."""

    def __init__(
        self, graph: Path, target: Target, axes: Mapping[str, int], inputs: Arrays, outputs: Arrays
    ) -> None:
        self._shapes = {name: like.shape for name, like in inputs.items()}
        try:
            self._open(graph, target, axes, inputs, outputs)
        except Exception:  # perhaps from an engine that a killed process left half written
            if target.device != "tensorrt" or not clear_engines(graph, target, self._shapes):
                raise
            self._open(graph, target, axes, inputs, outputs)

    def _open(
        self, graph: Path, target: Target, axes: Mapping[str, int], inputs: Arrays, outputs: Arrays
    ) -> None:
        self._session = open_session(graph, target, self._shapes, axes)
        self._binding = self._session.io_binding()
        self._buffers = {
            name: ort.OrtValue.ortvalue_from_numpy(like.copy(), target.memory, 0)
            for name, like in {**inputs, **outputs}.items()
        }
        for name in inputs:
            self._binding.bind_ortvalue_input(name, self._buffers[name])
        for name in outputs:
            self._binding.bind_ortvalue_output(name, self._buffers[name])
        self.run()  # TensorRT may read its cached engine only now

    def write(self, arrays: Arrays) -> None:
        """Upload inputs, each padded with zeros to its buffer's shape."""
        for name, array in arrays.items():
            padded = np.zeros(self._shapes[name], array.dtype)
            padded[tuple(map(slice, array.shape))] = array
            self._buffers[name].update_inplace(padded)

    def run(self) -> None:
        self._session.run_with_iobinding(self._binding)

    def feed_back(self, output: str, to_input: str) -> None:
        """Copy within the device."""
        self._buffers[to_input].update_inplace(self._buffers[output])

    def read(self, output: str) -> NDArray[Any]:
        return np.array(self._buffers[output].numpy())
