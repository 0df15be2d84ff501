"""The LRP graph and the ig graph as the two branches of one.

On the CPU a session repacks each matrix for each direction, which takes 0.7 GB for a base model. Branches share that.
"""

from pathlib import Path

import onnx
from onnx import GraphProto, TensorProto, helper

from whyword.bundles.graphs.weights_file import is_reference
from whyword.bundles.graphs.writer import serialise


def join_backward(lrp_file: Path, ig_graph: bytes) -> bytes:
    """The serialised graph. It takes both graphs' inputs and `is_ig`, bool[1], which picks the branch.

    It has three outputs: those of the LRP graph, or the two of the ig graph and its last one again.
    """
    lrp = onnx.load(lrp_file, load_external_data=False).graph
    ig = onnx.load_from_string(ig_graph).graph
    # Both branches of an `If` must have as many outputs.
    ig.node.append(helper.make_node("Identity", [ig.output[-1].name], ["gradient_again"]))
    ig.output.append(helper.make_tensor_value_info("gradient_again", TensorProto.FLOAT, None))

    output_names = [f"either_{output.name}" for output in lrp.output]
    switch = helper.make_node("If", ["is_ig"], output_names, then_branch=_as_branch(ig), else_branch=_as_branch(lrp))
    inputs_by_name = {each.name: each for each in [*lrp.input, *ig.input]}
    inputs = [*inputs_by_name.values(), helper.make_tensor_value_info("is_ig", TensorProto.BOOL, [1])]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in output_names]
    weights = {tensor.name: tensor for tensor in [*lrp.initializer, *ig.initializer] if is_reference(tensor)}
    return serialise(helper.make_graph([switch], "backward", inputs, outputs, list(weights.values())))


def _as_branch(graph: GraphProto) -> GraphProto:
    """A branch finds its inputs and its weights in the graph around it, and keeps only its constants."""
    constants = [tensor for tensor in graph.initializer if not is_reference(tensor)]
    return helper.make_graph(graph.node, graph.name, [], graph.output, constants)
