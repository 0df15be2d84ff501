"""The float16 graph without a GPU: onnx's reference evaluator, with ONNX Runtime's own operators written in numpy.

Values are rounded to float16 wherever a kernel stores them, and sums are taken in float32, as on a GPU.
"""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from scipy.special import erf, softmax

from whyword.backends.onnx import backend, devices, runtime, sessions

Array = NDArray[Any]


class MatMul(OpRun):
    """The evaluator finds each of these operators by the name of its class."""

    def _run(self, first: Array, second: Array) -> tuple[Array]:
        return ((first.astype(np.float32) @ second.astype(np.float32)).astype(first.dtype),)


class _Fused(OpRun):
    op_domain = "com.microsoft"


def _gelu(value: Array) -> Array:
    wide = value.astype(np.float32)
    return np.asarray(wide * (1 + erf(wide / 2**0.5)) / 2, value.dtype)


class Gelu(_Fused):
    def _run(self, value: Array, **_: str) -> tuple[Array]:
        return (_gelu(value),)


class BiasGelu(_Fused):
    def _run(self, value: Array, bias: Array) -> tuple[Array]:
        return (_gelu(value + bias),)


class RotaryEmbedding(_Fused):
    def _run(self, value: Array, positions: Array, cosines: Array, sines: Array, **_: int) -> tuple[Array]:
        """Each head's first half and second half are the two coordinates of its points."""
        halves = value.reshape(*positions.shape, -1, 2, cosines.shape[1])
        first, second = halves[..., 0, :], halves[..., 1, :]
        cosine, sine = cosines[positions][..., None, :], sines[positions][..., None, :]
        turned = np.stack([first * cosine - second * sine, second * cosine + first * sine], axis=-2)
        return (turned.reshape(value.shape),)


class SkipLayerNormalization(_Fused):
    def _run(self, value: Array, skip: Array, scale: Array, shift: Array, bias: Array, epsilon: float) -> tuple[Array]:
        total = (value + skip + bias).astype(np.float32)
        centred = total - total.mean(-1, keepdims=True)
        deviation = np.sqrt(centred.var(-1, keepdims=True) + epsilon)
        return ((centred / deviation * scale + shift).astype(value.dtype),)


class PackedMultiHeadAttention(_Fused):
    """As its plain kernel: pad the rows by `offsets`, attend within the lengths in `bounds`, and drop the padding."""

    def _run(
        self,
        query: Array,
        key: Array,
        value: Array,
        biases: Array | None,
        offsets: Array,
        bounds: Array,
        num_heads: int,
        scale: float,
    ) -> tuple[Array]:
        tokens, width = query.shape
        if biases is None:
            biases = np.zeros(3 * width, query.dtype)
        places = offsets.ravel()[:tokens]

        def padded(packed: Array, bias: Array) -> Array:
            """[rows, heads, longest, width / heads]."""
            slots = np.zeros((offsets.size, width), np.float32)
            slots[places] = packed + bias
            return slots.reshape(*offsets.shape, num_heads, -1).swapaxes(1, 2)

        queries, keys, values = map(padded, (query, key, value), np.split(biases, 3))
        attended = np.zeros_like(queries)
        for row, (start, end) in enumerate(pairwise(bounds)):
            length = end - start
            scores = queries[row] @ keys[row, :, :length].swapaxes(1, 2) * scale
            attended[row] = softmax(scores, axis=-1) @ values[row, :, :length]
        by_slot = attended.swapaxes(1, 2).reshape(-1, width)
        return (by_slot[places].astype(query.dtype),)


class ReferenceSession:
    """Stands in for the session of a float16 graph."""

    def __init__(self, graph: bytes, _: devices.Device, *, weights_folder: Path) -> None:
        model = onnx.load_from_string(graph)
        onnx.load_external_data_for_model(model, str(weights_folder))
        self._graph = model.graph
        operators = [MatMul, Gelu, BiasGelu, RotaryEmbedding, SkipLayerNormalization, PackedMultiHeadAttention]
        self.evaluator = ReferenceEvaluator(model, new_ops=operators)

    def get_inputs(self) -> list[Any]:
        """As a session's: each has a `name`."""
        return list(self._graph.input)


@contextmanager
def watching_products() -> Iterator[list[float]]:
    """The largest magnitude in each matrix product that is stored in float16 meanwhile."""
    magnitudes: list[float] = []
    multiply = MatMul._run

    def multiply_watched(operator: MatMul, first: Array, second: Array) -> tuple[Array]:
        (product,) = multiply(operator, first, second)
        if product.dtype == np.float16:
            magnitudes.append(float(np.abs(product).max()))
        return (product,)

    with mock.patch.object(MatMul, "_run", multiply_watched):
        yield magnitudes


@contextmanager
def emulated_gpu() -> Iterator[devices.Device]:
    """A device with CUDA's graphs and budgets. Its float32 runs on the CPU provider, and its float16 in numpy."""

    def run(session: Any, inputs: runtime.Inputs, **options: Any) -> Any:
        if isinstance(session, ReferenceSession):
            return session.evaluator.run(None, runtime.inputs_for(session, inputs))
        return runtime.run_session(session, inputs, **options)

    with (
        mock.patch.object(sessions, "open_float16_session", ReferenceSession),
        mock.patch.object(backend, "run_session", run),
    ):
        yield dataclasses.replace(devices.CUDA, provider=devices.CPU.provider)
