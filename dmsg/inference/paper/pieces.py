"""The loop's graph, cut before each self-attention: the only place where a slot reads the other slots."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import onnx
import onnxruntime as ort
from onnx import NodeProto, TensorProto, helper

from dmsg.inference.runtime.providers import open_session

# Each reads queries, keys and values. Earlier packages use the second, and a float graph neither.
ATTENTION = ("Attention", "MultiHeadAttention")


@dataclass(frozen=True)
class Pieces:
    """Sessions that hand each other tensors, by name."""

    opening: ort.InferenceSession  # runs once, ahead of the loop
    step: list[ort.InferenceSession]  # in order
    attended: frozenset[str]  # the keys and values: a piece writes its own slots', and the next reads all
    latents: tuple[str, str]  # before and after a step
    tables: dict[str, str]  # by the name of one step's row


def cut(graph: Path) -> Pieces | None:
    """None with fewer than two cuts: one thread could then write the next step's keys while another read."""
    model = onnx.load(graph)
    *ahead, scan = model.graph.node
    body = helper.get_node_attr_value(scan, "body")
    varying = {name for node in body.node for name in node.output}
    step: list[list[NodeProto]] = [[]]
    for node in body.node:
        if node.op_type in ATTENTION and node.input[1] in varying:
            step.append([])
        step[-1].append(node)
    if len(step) < 3:
        return None

    latents, *rows = (entry.name for entry in body.input)
    tables, result = dict(zip(rows, scan.input[1:], strict=True)), body.output[0].name
    constant, opening = _constant_and_other(ahead, model)
    types = {entry.name: entry.type.tensor_type.elem_type for entry in (*model.graph.input, *body.input)}
    groups, sessions = [opening, *step], []
    for done, nodes in enumerate(groups, 1):
        wanted = {name for later in groups[done:] for node in later for name in node.input}
        session = _session(model, constant, nodes, types, wanted | {result, *tables.values()})
        for output in session.get_outputs():
            types[output.name] = TensorProto.DataType.Value(output.type[len("tensor(") : -1].upper())
        sessions.append(session)
    attended = frozenset(name for nodes in step[1:] for name in nodes[0].input[1:3])
    return Pieces(sessions[0], sessions[1:], attended, (latents, result), tables)


def _constant_and_other(
    nodes: Sequence[NodeProto], model: onnx.ModelProto
) -> tuple[list[NodeProto], list[NodeProto]]:
    varying = {entry.name for entry in model.graph.input}
    constant, other = [], []
    for node in nodes:
        if varying.isdisjoint(node.input):
            constant.append(node)
        else:
            other.append(node)
            varying.update(node.output)
    return constant, other


def _session(
    model: onnx.ModelProto,
    constant: Sequence[NodeProto],
    own: Sequence[NodeProto],
    types: dict[str, int],
    wanted: set[str],
) -> ort.InferenceSession:
    """A piece takes along the constant nodes that it reads, so that its weights are packed as it loads."""
    nodes, read = list(own), {name for node in own for name in node.input}
    for node in reversed(constant):
        if read.intersection(node.output):
            nodes.insert(0, node)
            read.update(node.input)
    made = {name for node in own for name in node.output}
    graph = helper.make_graph(
        nodes,
        "piece",
        [helper.make_tensor_value_info(name, types[name], None) for name in sorted(read & types.keys())],
        [helper.make_empty_tensor_value_info(name) for name in sorted(made & wanted)],
        [tensor for tensor in model.graph.initializer if tensor.name in read],
    )
    piece = helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
    return open_session(piece.SerializeToString())
