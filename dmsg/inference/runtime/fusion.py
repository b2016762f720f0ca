"""A BERT encoder's int8 graph, written again with fused operators around the same weights.

A layer shrinks from 24 operators to 11: query, key and value are one product, attention is one operator, and
a lone text needs no mask. The arithmetic is unchanged, so keys stored from the plain graph still fit.

Shapes: T tokens, W width.
"""

from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from dmsg.inference.package.manifest import Pooling

OPSETS = {"": 17, "com.microsoft": 1}
IR_VERSION = 8
FUSED = ("DynamicQuantizeMatMul", "MultiHeadAttention", "Gelu")  # ONNX Runtime's own operators
EPSILON = 1e-12  # of BERT's layer norms

Array = NDArray[Any]


class Weights:
    """The tensors of a graph from `quantize_dynamic`, by BERT's names. A missing one is a KeyError."""

    def __init__(self, path: Path) -> None:
        graph = onnx.load(path).graph
        self._tensors = {tensor.name.removeprefix("transformer."): tensor for tensor in graph.initializer}
        self._makers = {name: node for node in graph.node for name in node.output}
        self._readers = {
            name.removeprefix("transformer."): node for node in graph.node for name in node.input
        }

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def __getitem__(self, name: str) -> Array:
        return numpy_helper.to_array(self._tensors[name.removeprefix("transformer.")])

    def table(self, name: str) -> tuple[Array, Array, Array]:
        """An embedding's codes, scale and zero point."""
        stem = f"embeddings.{name}_embeddings.weight"
        return self[f"{stem}_quantized"], self[f"{stem}_scale"], self[f"{stem}_zero_point"]

    def dense(self, name: str) -> tuple[Array, Array, Array]:
        """Codes, scales and bias. An exporter keeps only the bias's name, so walk back from its reader."""
        node = self._readers[f"{name}.bias"]
        while node.op_type != "MatMulInteger":
            made = [source for source in node.input if source in self._makers]
            node = self._makers[made[0] if made else ""]
        stem = node.input[1].removesuffix("_quantized")
        return self[f"{stem}_quantized"], self[f"{stem}_scale"], self[f"{name}.bias"]


class Writer:
    """Collects a graph's nodes. A tensor is its name, and an array becomes a constant."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._names = map("t{}".format, count())

    def many(self, kind: str, inputs: tuple[str | Array, ...], outputs: list[str], **attributes: Any) -> None:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        domain = "com.microsoft" if kind in FUSED else ""
        self.nodes.append(helper.make_node(kind, names, outputs, domain=domain, **attributes))

    def emit(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        output = next(self._names)
        self.many(kind, inputs, [output], **attributes)
        return output

    def dense(self, x: str, *names: str) -> str:
        """Several layers that read one input give their outputs side by side."""
        parts = zip(*map(self.weights.dense, names), strict=True)
        codes, scales, bias = (np.concatenate(part, axis=-1) for part in parts)
        return self.emit("DynamicQuantizeMatMul", x, codes, scales, "", bias)

    def add_and_norm(self, x: str, y: str, name: str) -> str:
        scale, bias = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return self.emit("LayerNormalization", self.emit("Add", x, y), scale, bias, epsilon=EPSILON)

    def _constant(self, array: Array) -> str:
        self.constants.append(numpy_helper.from_array(array, next(self._names)))
        return self.constants[-1].name


def fused(weights: Weights, head_size: int, pooling: Pooling) -> bytes:
    """From `ids` (1, T) to the token `states` (1, T, W) and their pooled unit `vector` (1, W)."""
    writer = Writer(weights)
    width = len(weights["embeddings.LayerNorm.bias"])
    x = _embeddings(writer)
    for layer in map("encoder.layer.{}".format, count()):
        if f"{layer}.output.dense.bias" not in weights:
            break
        x = _layer(writer, x, layer, width // head_size)
    writer.many("Identity", (x,), ["states"])
    if pooling == "cls":
        pooled = writer.emit("Gather", x, np.array(0), axis=1)
    else:
        pooled = writer.emit("ReduceMean", x, axes=[1], keepdims=0)
    writer.many("LpNormalization", (pooled,), ["vector"])

    inputs = [helper.make_tensor_value_info("ids", TensorProto.INT64, [1, "tokens"])]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("vector", "states")]
    graph = helper.make_graph(writer.nodes, "encoder", inputs, outputs, writer.constants)
    opsets = [helper.make_opsetid(*opset) for opset in OPSETS.items()]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION).SerializeToString())


def _embeddings(writer: Writer) -> str:
    def floats(name: str) -> Array:
        codes, scale, zero = writer.weights.table(name)
        values: Array = (codes.astype(np.float32) - zero) * scale
        return values

    codes, scale, zero = writer.weights.table("word")
    words = writer.emit("DequantizeLinear", writer.emit("Gather", codes, "ids"), scale, zero)  # (1, T, W)
    typed = writer.emit("Add", words, floats("token_type")[0])  # a lone text's tokens are all of type 0
    positions = writer.emit("Slice", floats("position"), np.array([0]), writer.emit("Shape", "ids", start=1))
    return writer.add_and_norm(typed, positions, "embeddings")


def _layer(writer: Writer, x: str, layer: str, heads: int) -> str:
    roles = [f"{layer}.attention.self.{role}" for role in ("query", "key", "value")]
    writer.many("Split", (writer.dense(x, *roles),), roles, axis=-1)  # (1, T, W) each
    attended = writer.emit("MultiHeadAttention", *roles, num_heads=heads)
    mixed = writer.dense(attended, f"{layer}.attention.output.dense")
    x = writer.add_and_norm(mixed, x, f"{layer}.attention.output")
    hidden = writer.emit("Gelu", writer.dense(x, f"{layer}.intermediate.dense"))  # (1, T, 4W)
    return writer.add_and_norm(writer.dense(hidden, f"{layer}.output.dense"), x, f"{layer}.output")
