"""The speed of calls around each token budget, from which to set those in `devices.CUDA`."""

import dataclasses
from functools import partial
from typing import Any

import whyword
from loadtests.gpu.calls import CALL_KINDS, CallKind
from loadtests.gpu.clock import median_seconds
from loadtests.gpu.random_models import Models
from loadtests.loaded import backend_of, location_of
from whyword.backends.onnx.backend import OnnxBackend
from whyword.backends.onnx.runtime import AttentionKernels

_SHARES_OF_THE_BUDGET = (1 / 16, 1 / 4, 1 / 2, 1, 2)
_TYPICAL_TOKENS = 24


def sweep_budgets(models: Models, *, limit: float) -> dict[str, list[dict[str, Any]]]:
    """For each kind of call, on rows of a typical length and on rows that fill the window."""
    return {name: _sweep(kind, models[kind.head], limit) for name, kind in CALL_KINDS.items()}


def sweep_attention(model: whyword.Model, *, limit: float) -> dict[str, list[dict[str, Any]]]:
    """Float16 with each kernel. Flash attention's tiles are far larger than a short row, so it may not be the best."""
    kind = CALL_KINDS["forward"]
    backend = backend_of(model)
    by_kernel = {}
    for name, kernel in AttentionKernels.__members__.items():
        device = dataclasses.replace(backend.device, float16_attention=kernel)
        engine = OnnxBackend(location_of(model).bundle, backend.manifest, device)
        lengths = (_TYPICAL_TOKENS, backend.manifest.window)
        by_kernel[name.lower()] = [_time_call(kind, engine, length, 1 / 2, limit) for length in lengths]
    return by_kernel


def _sweep(kind: CallKind, model: whyword.Model, limit: float) -> list[dict[str, Any]]:
    backend = backend_of(model)
    lengths = (_TYPICAL_TOKENS, backend.manifest.window)
    return [_time_call(kind, backend, length, share, limit) for length in lengths for share in _SHARES_OF_THE_BUDGET]


def _time_call(kind: CallKind, engine: OnnxBackend, length: int, share: float, limit: float) -> dict[str, Any]:
    budget = engine.budget(kind.graph, kind.precision)
    count = max(1, int(share * min(budget.tokens // length, budget.rows)))
    call = {"share_of_budget": share, "rows": count, "tokens": count * length}
    try:
        seconds = median_seconds(partial(kind.call, engine, kind.rows([length] * count)), limit=limit)
    except MemoryError:
        if share <= 1:
            raise
        return call | {"out_of_memory": True}
    return call | {"milliseconds": 1000 * seconds, "tokens_a_second": count * length / seconds}
