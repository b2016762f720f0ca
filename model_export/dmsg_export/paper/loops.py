"""The two forms of a step's graph that serve. Both take tables with a row for each step."""

import copy

import onnx
from onnx import TensorProto, ValueInfoProto, helper

from dmsg.inference.runtime.sampler import PER_STEP

ROWS = [f"step_{name}" for name in PER_STEP]  # one step's row of each table


def as_loop(step: onnx.ModelProto) -> onnx.ModelProto:
    """Every step in one Scan. Nodes that read neither x nor a table's row run once, before it."""
    graph, inputs = step.graph, {entry.name: entry for entry in step.graph.input}
    varying = {"x", *ROWS}
    before, inside = [], []
    for node in graph.node:
        if varying.intersection(node.input):
            varying.update(node.output)
            inside.append(node)
            node.input[:] = ["current_x" if name == "x" else name for name in node.input]
        else:
            before.append(node)
    carried = [_renamed(inputs["x"], "current_x"), *(inputs[name] for name in ROWS)]
    body = helper.make_graph(inside, "step", carried, [_renamed(inputs["x"], "next_x")])
    scan = helper.make_node("Scan", ["x", *PER_STEP], ["latents"], body=body, num_scan_inputs=len(PER_STEP))
    return _with_tables(step, [*before, scan], [], [_renamed(inputs["x"], "latents")])


def as_counted_step(step: onnx.ModelProto) -> onnx.ModelProto:
    """One step that finds its own rows by a counter, with no control flow, so a CUDA graph can replay it."""
    counter = helper.make_tensor_value_info("step", TensorProto.INT32, [1])
    nodes = [
        helper.make_node(
            "Constant", [], ["one"], value=helper.make_tensor("one", TensorProto.INT32, [1], [1])
        ),
        helper.make_node("Add", ["step", "one"], ["next_step"]),
        helper.make_node("Squeeze", ["step"], ["row"]),
        *(
            helper.make_node("Gather", [table, "row"], [row])
            for table, row in zip(PER_STEP, ROWS, strict=True)
        ),
        *step.graph.node,
    ]
    outputs = [_renamed(step.graph.input[0], "next_x"), _renamed(counter, "next_step")]
    return _with_tables(step, nodes, [counter], outputs)


def _with_tables(
    step: onnx.ModelProto,
    nodes: list[onnx.NodeProto],
    more_inputs: list[ValueInfoProto],
    outputs: list[ValueInfoProto],
) -> onnx.ModelProto:
    inputs = [_table(entry) if entry.name in ROWS else entry for entry in step.graph.input]
    graph = helper.make_graph(nodes, "ddim", inputs + more_inputs, outputs, step.graph.initializer)
    model = helper.make_model(graph, opset_imports=step.opset_import, ir_version=step.ir_version)
    onnx.checker.check_model(model)
    return model


def _table(row: ValueInfoProto) -> ValueInfoProto:
    shape = [axis.dim_param or axis.dim_value for axis in row.type.tensor_type.shape.dim]
    return helper.make_tensor_value_info(PER_STEP[ROWS.index(row.name)], TensorProto.FLOAT, ["steps", *shape])


def _renamed(entry: ValueInfoProto, name: str) -> ValueInfoProto:
    renamed = copy.deepcopy(entry)
    renamed.name = name
    return renamed
