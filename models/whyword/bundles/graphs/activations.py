"""Activation functions as nodes, with what a backward pass needs of each."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

from whyword.bundles.graphs.writer import Graph

ActivationName = Literal["gelu", "relu", "silu", "tanh"]
"""As transformers names them."""


class Activation(NamedTuple):
    """Each function takes the activation's input, and gives a value of the same shape."""

    output: Callable[[Graph, str], str]
    ratio: Callable[[Graph, str], str]
    """The output divided by the input."""
    slope: Callable[[Graph, str], str]
    """The derivative."""


def _gelu(graph: Graph, value: str) -> str:
    return graph.op("Gelu", value)


def _normal_cdf(graph: Graph, value: str) -> str:
    """erf(x / √2) / 2 + 1 / 2. GELU is x times this."""
    erf = graph.op("Erf", graph.op("Mul", value, graph.constant(math.sqrt(0.5))))
    half_erf = graph.op("Mul", erf, graph.constant(0.5))
    return graph.op("Add", half_erf, graph.constant(0.5))


def _gelu_slope(graph: Graph, value: str) -> str:
    """Φ(x) + x φ(x), where Φ is the normal distribution and φ its density."""
    squared = graph.op("Mul", value, value)
    bell = graph.op("Exp", graph.op("Mul", squared, graph.constant(-0.5)))
    density = graph.op("Mul", bell, graph.constant(1 / math.sqrt(2 * math.pi)))
    return graph.op("Add", _normal_cdf(graph, value), graph.op("Mul", value, density))


def _relu(graph: Graph, value: str) -> str:
    return graph.op("Relu", value)


def _is_positive(graph: Graph, value: str) -> str:
    return graph.op("Sign", _relu(graph, value))


def _sigmoid(graph: Graph, value: str) -> str:
    return graph.op("Sigmoid", value)


def _silu(graph: Graph, value: str) -> str:
    return graph.op("Mul", value, _sigmoid(graph, value))


def _silu_slope(graph: Graph, value: str) -> str:
    """s + x s (1 - s), where s is the sigmoid."""
    sigmoid = _sigmoid(graph, value)
    complement = graph.op("Sub", graph.constant(1), sigmoid)
    return graph.op("Add", sigmoid, graph.op("Mul", _silu(graph, value), complement))


def _tanh(graph: Graph, value: str) -> str:
    return graph.op("Tanh", value)


def _tanh_ratio(graph: Graph, value: str) -> str:
    is_zero = graph.op("Equal", value, graph.constant(0))
    ratio = graph.op("Div", _tanh(graph, value), value)
    return graph.op("Where", is_zero, graph.constant(1), ratio)


def _tanh_slope(graph: Graph, value: str) -> str:
    tanh = _tanh(graph, value)
    return graph.op("Sub", graph.constant(1), graph.op("Mul", tanh, tanh))


ACTIVATIONS: dict[ActivationName, Activation] = {
    "gelu": Activation(_gelu, _normal_cdf, _gelu_slope),
    "relu": Activation(_relu, _is_positive, _is_positive),
    "silu": Activation(_silu, _sigmoid, _silu_slope),
    "tanh": Activation(_tanh, _tanh_ratio, _tanh_slope),
}
