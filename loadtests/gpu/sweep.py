"""The speed of calls around each token budget, from which to set those in `devices.CUDA`."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import Any

import whyword
from loadtests.gpu.calls import CALL_KINDS, CallKind
from loadtests.gpu.clock import median_seconds
from loadtests.gpu.random_models import Models
from loadtests.loaded import backend_of, location_of
from whyword.backends.onnx import devices
from whyword.backends.onnx.backend import OnnxBackend
from whyword.backends.onnx.runtime import AttentionKernels

_SHARES_OF_THE_BUDGET = (1 / 16, 1 / 4, 1 / 2, 1, 3 / 2)  # Twice 32,768 tokens are too many for `RotaryEmbedding`.
_SHARES_FOR_KERNELS = (1 / 2,)
_TYPICAL_TOKENS = 24
_USUAL_WINDOW = 512

CallFigures = dict[str, Any]
"""One call's size and speed, as the report has them."""


def sweep_budgets(models: Models, *, limit: float) -> dict[str, list[CallFigures]]:
    """For each kind of call, at several shares of its budget."""
    by_kind = {}
    for name, kind in CALL_KINDS.items():
        by_kind[name] = _sweep(kind, backend_of(models[kind.head]), _SHARES_OF_THE_BUDGET, limit)
    return by_kind


def sweep_attention(model: whyword.Model, *, limit: float) -> dict[str, list[CallFigures]]:
    """Float16 with each kernel. Flash attention's tiles are far larger than a short row, so it may not be the best."""
    usual_backend = backend_of(model)
    by_kernel = {}
    for name, kernel in AttentionKernels.__members__.items():
        device = dataclasses.replace(devices.CUDA, float16_attention=kernel)
        backend = OnnxBackend(location_of(model).bundle, usual_backend.manifest, device)
        by_kernel[name.lower()] = _sweep(CALL_KINDS["forward"], backend, _SHARES_FOR_KERNELS, limit)
    return by_kernel


def _sweep(kind: CallKind, backend: OnnxBackend, shares: Sequence[float], limit: float) -> list[CallFigures]:
    """On rows of a typical length, and on rows that fill a window. No call is timed twice."""
    budget = backend.budget(kind.graph, kind.precision)
    window = backend.manifest.window
    figures = []
    for length in sorted({_TYPICAL_TOKENS, min(_USUAL_WINDOW, window), window}):
        rows_in_a_full_call = max(1, min(budget.tokens // length, budget.rows))
        for row_count in sorted({max(1, int(share * rows_in_a_full_call)) for share in shares}):
            figures.append(_time_call(kind, backend, length, row_count, row_count / rows_in_a_full_call, limit))
    return figures


def _time_call(
    kind: CallKind, backend: OnnxBackend, length: int, row_count: int, share: float, limit: float
) -> CallFigures:
    token_count = row_count * length
    size = {"share_of_budget": share, "rows": row_count, "tokens": token_count}
    try:
        seconds = median_seconds(partial(kind.call, backend, [kind.row(length)] * row_count), limit=limit)
    except MemoryError:
        if share <= 1:  # A call within its budget must fit.
            raise
        return size | {"out_of_memory": True}
    return size | {"milliseconds": 1000 * seconds, "tokens_a_second": token_count / seconds}
