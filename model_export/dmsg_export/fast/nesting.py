"""Traced graphs as the fragments of a larger one, joined by the names of their inputs and outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import onnx
from onnx import NodeProto, TensorProto, ValueInfoProto, helper

from dmsg_export.tracing import OPSET

IR_VERSION = 10
OPSETS = [helper.make_opsetid("", OPSET), helper.make_opsetid("com.microsoft", 1)]


@dataclass(frozen=True)
class Fragment:
    nodes: list[NodeProto]
    weights: list[TensorProto]

    @classmethod
    def of(cls, model: onnx.ModelProto, prefix: str, renamed: Mapping[str, str]) -> Fragment:
        """Inputs and outputs keep their names, unless they are `renamed`. All else gets the prefix."""
        graph = model.graph
        names = {"": "", **{entry.name: entry.name for entry in (*graph.input, *graph.output)}, **renamed}
        for node in graph.node:
            node.ClearField("name")
            for edges in (node.input, node.output):
                edges[:] = [names.get(name, f"{prefix}/{name}") for name in edges]
        for weight in graph.initializer:
            weight.name = f"{prefix}/{weight.name}"
        return cls(list(graph.node), list(graph.initializer))


def scan(
    body: Sequence[Fragment],
    carried: Mapping[str, tuple[str, str, str]],
    scanned: Mapping[str, str],
    stacked: Mapping[str, str],
) -> Fragment:
    """A loop over the body. Nodes that no pass changes run once, before it.

    Each mapping goes from a name in the body: to its first value, its next and its last; to the table that
    it is a row of; and to the table of its values.
    """
    inner = {name: f"each/{name}" for name in (*carried, *scanned)}
    varying, before, inside = set(inner), [], []
    for node in (node for fragment in body for node in fragment.nodes):
        if node.op_type != "Transpose" and not varying.intersection(_reads(node)):
            before.append(node)
            continue
        varying.update(node.output)
        node.input[:] = [inner.get(name, name) for name in node.input]
        inside.append(node)
    firsts, nexts, lasts = zip(*carried.values(), strict=True)
    graph = helper.make_graph(
        inside, "body", list(map(_float, inner.values())), list(map(_float, (*nexts, *stacked)))
    )
    loop = helper.make_node(
        "Scan",
        [*firsts, *scanned.values()],
        [*lasts, *stacked.values()],
        body=graph,
        num_scan_inputs=len(scanned),
    )
    return Fragment([*before, loop], [weight for fragment in body for weight in fragment.weights])


def as_model(
    fragments: Sequence[Fragment],
    inputs: Mapping[str, Sequence[int | str]],
    outputs: Mapping[str, Sequence[int | str]],
) -> onnx.ModelProto:
    graph = helper.make_graph(
        [node for fragment in fragments for node in fragment.nodes],
        "ddim",
        [_float(*entry) for entry in inputs.items()],
        [_float(*entry) for entry in outputs.items()],
        [weight for fragment in fragments for weight in fragment.weights],
    )
    model = helper.make_model(graph, opset_imports=OPSETS, ir_version=IR_VERSION)
    onnx.checker.check_model(model)
    return model


def _reads(node: NodeProto) -> set[str]:
    """With what its body reads, if it is a loop."""
    inner = (each for attribute in node.attribute for each in attribute.g.node)
    return set(node.input).union(*map(_reads, inner))


def _float(name: str, shape: Sequence[int | str] | None = None) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
