"""The least time in which one core could sample a slate: its arithmetic, and its reading of the weights."""

import timeit
from dataclasses import dataclass

import numpy as np
import onnxruntime as ort
from onnx import TensorProto, helper, numpy_helper
from torch import nn

from dmsg.training.paper.network import Network

SIDE = 512  # of the matrices that find the peak: large enough to hide overheads, small enough for the cache


@dataclass(frozen=True)
class Floor:
    weights: int  # in the dense layers that run at every step; a byte each
    rate: float  # int8 multiply-adds a second
    bandwidth: float  # bytes a second, from wherever that many bytes fit

    def seconds(self, slots: int, steps: int) -> tuple[float, float]:
        """For arithmetic and for traffic. They can overlap, so the floor is the larger."""
        return steps * slots * self.weights / self.rate, steps * self.weights / self.bandwidth


def measure_floor(network: Network) -> Floor:
    looped = nn.ModuleList([network.enter, network.layers, network.leave])
    weights = sum(module.weight.numel() for module in looped.modules() if isinstance(module, nn.Linear))
    session, codes = _product(), {"codes": np.ones((SIDE, SIDE), np.uint8)}
    rate = SIDE**3 / min(timeit.repeat(lambda: session.run(None, codes), number=1, repeat=500))
    block = np.ones(weights // 4, np.int32)
    return Floor(weights, rate, block.nbytes / min(timeit.repeat(block.max, number=1, repeat=2_000)))


def _product() -> ort.InferenceSession:
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["codes", "weight"], ["sums"])],
        "product",
        [helper.make_tensor_value_info("codes", TensorProto.UINT8, [SIDE, SIDE])],
        [helper.make_tensor_value_info("sums", TensorProto.INT32, [SIDE, SIDE])],
        [numpy_helper.from_array(np.ones((SIDE, SIDE), np.int8), "weight")],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 20)])
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    return ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
