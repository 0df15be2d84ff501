"""A forward pass that records its way back, and adds that as ONNX nodes too.

ONNX Runtime has no autograd. `lrp` and `ig` fill in the steps in which their gradients differ. A value named `grad_x`
is the gradient with respect to `x`, and has its shape.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

from onnx import TensorProto

from whyword.bundles.graphs.activations import ACTIVATIONS, Activation, ActivationName
from whyword.bundles.graphs.attention import Attention, LaneAttention
from whyword.bundles.graphs.network import Network
from whyword.bundles.graphs.shape import Shape
from whyword.bundles.graphs.steps import Steps
from whyword.bundles.graphs.writer import Graph

Gradients = list[tuple[str, str]]
"""Inputs of a step, each with a term of its gradient."""


class _TapeEntry(NamedTuple):
    output: str
    backward: Callable[[str], Gradients]
    """Adds the nodes that take the gradient at the output to those at the inputs."""


class Recording(NamedTuple):
    """A part of the forward pass that is in the graph, and the way back through it."""

    output: str
    backward: Callable[[str], str]
    """Adds the nodes that take the gradient at the part's output to the gradient at its input."""


class NormStatistics(NamedTuple):
    """What a layer norm measured of each token, [tokens, 1]."""

    mean: str
    inverse_deviation: str


class BothPasses(NamedTuple):
    """The lists have an entry for each layer, [tokens, width]."""

    logits: str
    layer_inputs: list[str]
    gradients: list[str]
    """At the layers' inputs."""


class DifferentiableSteps(Steps, ABC):
    """Each step notes on a tape how a gradient goes back through it."""

    def __init__(self, graph: Graph, shape: Shape) -> None:
        super().__init__(graph, shape)
        self._tape: list[_TapeEntry] = []

    @abstractmethod
    def slope(self, activation: Activation, value: str) -> str:
        """What the activation of `value` multiplies a gradient by."""

    @abstractmethod
    def share_of_a_factor(self, gradient: str) -> str:
        """What each factor gets of the gradient at a product of two activations."""

    @abstractmethod
    def back_through_deviation(self, centred_gradient: str, norm_input: str, statistics: NormStatistics) -> str:
        """Take a gradient of mean 0 back through a layer norm's division by the deviation."""

    @abstractmethod
    def back_through_attention(self, attention: LaneAttention, grad_output: str) -> Gradients:
        """To those of its projections that get a gradient."""

    def lane_attention(self, hidden: str, layer: int, attention: Attention) -> LaneAttention:
        """What `attend` computes with."""
        return LaneAttention(self.graph, self.shape, attention, self.project(hidden, layer, attention))

    def record(self, part: Callable[[str], str], value: str) -> Recording:
        """Add the steps that `part` takes from `value`."""
        tape: list[_TapeEntry] = []
        self._tape = tape
        output = part(value)

        def backward(grad_output: str) -> str:
            terms: defaultdict[str, list[str]] = defaultdict(list, {output: [grad_output]})
            for entry in reversed(tape):
                if entry.output in terms:
                    for step_input, term in entry.backward(self.sum(terms.pop(entry.output))):
                        terms[step_input].append(term)
            return self.sum(terms[value])

        return Recording(output, backward)

    def on_tape(self, output: str, backward: Callable[[str], Gradients]) -> str:
        """Note a step's way back, and return its `output`."""
        self._tape.append(_TapeEntry(output, backward))
        return output

    def linear(self, value: str, name: str) -> str:
        def backward(gradient: str) -> Gradients:
            return [(value, self.graph.product(gradient, f"{name}.weight", transposed=True))]

        return self.on_tape(super().linear(value, name), backward)

    def norm(self, value: str, name: str) -> str:
        graph = self.graph
        weights = self.norm_weights(name)
        output, *statistics = graph.op_with_outputs(
            3, "LayerNormalization", value, *weights, epsilon=self.shape.epsilon
        )

        def backward(gradient: str) -> Gradients:
            grad_standardised = graph.op("Mul", gradient, weights[0])
            mean_gradient = graph.op("ReduceMean", grad_standardised, axes=[-1])
            centred_gradient = graph.op("Sub", grad_standardised, mean_gradient)
            return [(value, self.back_through_deviation(centred_gradient, value, NormStatistics(*statistics)))]

        return self.on_tape(output, backward)

    def add(self, first: str, second: str) -> str:
        return self.on_tape(super().add(first, second), lambda gradient: [(first, gradient), (second, gradient)])

    def multiply(self, first: str, second: str) -> str:
        def backward(gradient: str) -> Gradients:
            share = self.share_of_a_factor(gradient)
            return [(first, self.graph.op("Mul", share, second)), (second, self.graph.op("Mul", share, first))]

        return self.on_tape(super().multiply(first, second), backward)

    def activate(self, value: str, activation: ActivationName) -> str:
        def backward(gradient: str) -> Gradients:
            return [(value, self.graph.op("Mul", gradient, self.slope(ACTIVATIONS[activation], value)))]

        return self.on_tape(super().activate(value, activation), backward)

    def rotate(self, value: str, rotation: str) -> str:
        def backward(gradient: str) -> Gradients:
            opposite_sines = self.graph.op("Neg", self.weight(f"{rotation}.sin"))
            return [(value, self.turn(gradient, self.weight(f"{rotation}.cos"), opposite_sines))]

        return self.on_tape(super().rotate(value, rotation), backward)

    def attend(self, hidden: str, layer: int, attention: Attention) -> str:
        in_lanes = self.lane_attention(hidden, layer, attention)
        return self.on_tape(in_lanes.output(), partial(self.back_through_attention, in_lanes))

    def read_tokens(self, value: str) -> str:
        graph = self.graph

        def backward(gradient: str) -> Gradients:
            zeros = graph.op("ConstantOfShape", graph.op("Shape", value))
            read_tokens = graph.op("Unsqueeze", graph.input("firsts", ["rows"]), graph.ints(1))  # [rows, 1]
            return [(value, graph.op("ScatterND", zeros, read_tokens, gradient))]

        return self.on_tape(super().read_tokens(value), backward)

    def mean_of_rows(self, value: str) -> str:
        def backward(gradient: str) -> Gradients:
            of_one_token = self.graph.op("Div", gradient, self.total(self.is_row_token()))
            return [(value, self.to_each_token(of_one_token))]

        return self.on_tape(super().mean_of_rows(value), backward)

    def neighbours(self, value: str, offset: int) -> str:
        unrecorded = super().neighbours
        return self.on_tape(unrecorded(value, offset), lambda gradient: [(value, unrecorded(gradient, -offset))])

    def to_each_token(self, by_row: str) -> str:
        """[rows, any] to [tokens, any]."""
        return self.graph.op("Gather", by_row, self.graph.input("row_of_token", ["tokens"]))

    def sum(self, terms: list[str]) -> str:
        """Of one term or more, off the tape."""
        return reduce(partial(self.graph.op, "Add"), terms)

    def dot(self, first: str, second: str) -> str:
        """The dot product over the last axis, which stays with the size 1."""
        return self.total(self.graph.op("Mul", first, second))


def for_rows_of_any_length(graph: Graph, shape: Shape, build: Callable[[bool], list[str]]) -> list[str]:
    """The values of `build(recompute)`. A model with long rows has both forms, and the input `is_long` picks one."""
    if not shape.has_long_rows:
        return build(False)
    is_long = graph.input("is_long", [1], TensorProto.BOOL)
    return graph.either(is_long, when_true=partial(build, True), when_false=partial(build, False))


def run_both_passes(
    steps: DifferentiableSteps, network: Network, grad_logits: Callable[[str], str], *, recompute: bool
) -> BothPasses:
    """`grad_logits` makes the gradient at the logits from them.

    With `recompute`, only the layers' inputs stay in memory, and each layer runs again when the gradient reaches it.
    """
    layers = [partial(network.layer, steps, layer=layer) for layer in range(network.layers)]
    hidden = network.embed(steps)
    layer_inputs = []
    recordings = []
    for layer in layers:
        layer_inputs.append(hidden)
        recordings.append(steps.record(layer, hidden))
        hidden = recordings[-1].output
    head = steps.record(partial(network.logits, steps), hidden)

    gradient = head.backward(grad_logits(head.output))
    gradients: list[str] = []
    for number in reversed(range(network.layers)):
        recording = recordings[number]
        if recompute and not network.is_last(number):
            # To take its shape from the gradient makes the layer wait for that, and keeps it from being merged away.
            late_input = steps.graph.op("Reshape", layer_inputs[number], steps.graph.op("Shape", gradient))
            recording = steps.record(layers[number], late_input)
        gradient = recording.backward(gradient)
        gradients.insert(0, gradient)
    return BothPasses(head.output, layer_inputs, gradients)
