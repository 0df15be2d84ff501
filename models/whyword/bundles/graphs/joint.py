"""The LRP graph and the ig graph as the two branches of one.

On the CPU a session repacks each matrix for each direction, which takes 0.7 GB for a base model. Branches share that.
"""

from pathlib import Path

import onnx
from onnx import GraphProto, TensorProto, helper

from whyword.bundles.graphs.writer import serialise


def join_backward(lrp_file: Path, ig_graph: bytes) -> bytes:
    """It takes the ig graph's inputs and `is_ig`, and has the LRP graph's three outputs. ig's last one comes twice."""
    lrp = onnx.load(lrp_file, load_external_data=False).graph
    ig = onnx.load_from_string(ig_graph).graph
    ig.node.append(helper.make_node("Identity", [ig.output[-1].name], ["gradient_again"]))
    ig.output.append(helper.make_tensor_value_info("gradient_again", TensorProto.FLOAT, None))

    names = [f"either_{output.name}" for output in lrp.output]
    choice = helper.make_node("If", ["is_ig"], names, then_branch=_branch(ig), else_branch=_branch(lrp))
    inputs = [*ig.input, helper.make_tensor_value_info("is_ig", TensorProto.BOOL, [1])]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
    weights = {each.name: each for each in [*lrp.initializer, *ig.initializer] if _is_in_the_file(each)}
    return serialise(helper.make_graph([choice], "backward", inputs, outputs, [*weights.values()]))


def _branch(graph: GraphProto) -> GraphProto:
    """It finds its inputs and its weights in the graph around it."""
    constants = [each for each in graph.initializer if not _is_in_the_file(each)]
    return helper.make_graph(graph.node, graph.name, [], graph.output, constants)


def _is_in_the_file(tensor: TensorProto) -> bool:
    return tensor.data_location == TensorProto.EXTERNAL
