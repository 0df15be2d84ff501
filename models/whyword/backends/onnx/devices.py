"""The devices that a bundle can run on: how they differ, choosing one, and opening a graph on it."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import onnxruntime as ort

from whyword.backends.onnx import cuda
from whyword.backends.onnx.runtime import CPU_PROVIDER, CUDA_PROVIDER, AttentionKernels, Session, create_session
from whyword.errors import DeviceUnavailable, InvalidInput

log = logging.getLogger("whyword")

_ACTIVATIONS_OF_BERT_BASE = 12 * 768  # Its layers times its width.


@dataclass(frozen=True)
class Device:
    """All in which running on one device differs from running on another. A budget is the most tokens in a call."""

    name: str
    provider: str
    predicts_in_float16: bool
    fast_budget: int
    """Of the forward graph, in float16 or int8."""
    float32_budget: int
    """Of the forward graph."""
    backward_budget: int
    """Of the LRP graph and the ig graph, which keep every layer's activations."""
    shared_budget: int
    """A further limit, where other requests wait for the call to end."""
    mask_budget: int
    """Of a masked language model, whose call ends in a score for each row and vocabulary entry."""
    float32_mask_budget: int
    mask_rows: int
    """The most rows in such a call. For XLM-R, each takes 2 MB."""
    counts_padding: bool
    """Whether a budget counts attention's empty slots too, since it is there to bound memory and not time."""
    lane_multiple: int
    """Within a lane of attention, a row starts at a multiple of so many slots. See `packing.pack`."""
    broadcasts_products: bool
    """Whether one matrix can serve all lanes at no cost. CUDA would be sent three lists of addresses for a product."""
    rows_ride_free: bool
    """Whether more rows hardly lengthen a call, so that a small call should carry others' rows too."""
    read_ahead: int
    """How many items of a batch are prepared together."""
    float32_cost: float
    """What a token costs in float32, in tokens of a prediction."""
    float16_attention: AttentionKernels = AttentionKernels.FLASH | AttentionKernels.MEMORY_EFFICIENT


# With rows on the boundaries of the vector registers, a softmax sums them in one order wherever they lie. A row then
# gets the same bits in any call, so a method that chooses its next rows by the last ones chooses alike under load.
CPU = Device(
    "cpu",
    CPU_PROVIDER,
    predicts_in_float16=False,
    fast_budget=384,
    float32_budget=512,
    backward_budget=256,
    shared_budget=96,
    mask_budget=1536,
    float32_mask_budget=1536,
    mask_rows=512,
    counts_padding=False,
    lane_multiple=16,
    broadcasts_products=True,
    rows_ride_free=False,
    read_ahead=64,
    float32_cost=1,
)
# The budgets keep BERT-base's calls within `cuda.ARENA_BYTES`. Neither they nor `float32_cost` were timed on a GPU.
# None may pass 65,535, which is the most tokens that the kernel of `RotaryEmbedding` can be launched for.
CUDA = Device(
    "cuda",
    CUDA_PROVIDER,
    predicts_in_float16=True,
    fast_budget=32_768,
    float32_budget=8192,
    backward_budget=2048,
    shared_budget=16_384,
    mask_budget=16_384,
    float32_mask_budget=8192,
    mask_rows=256,
    counts_padding=True,
    lane_multiple=8,
    broadcasts_products=False,
    rows_ride_free=True,
    read_ahead=256,
    float32_cost=8,
)


def fitted_to_network(device: Device, network: Mapping[str, Any]) -> Device:
    """With smaller budgets, where they bound memory and a token of the manifest's `network` takes more than BERT's."""
    if not (device.counts_padding and network):
        return device
    # A backward pass keeps the activations of every layer.
    backward_share = min(1, _ACTIVATIONS_OF_BERT_BASE / (network["layers"] * network["width"]))
    device = replace(device, backward_budget=int(device.backward_budget * backward_share))
    if not network.get("weighs_distances"):
        return device
    # Each pair of tokens has a score, four products by distance and an index. BERT's float16 keeps no scores at all.
    return replace(
        device,
        fast_budget=device.fast_budget // 4,
        float32_budget=device.float32_budget // 2,
        backward_budget=device.backward_budget // 2,
        mask_budget=device.mask_budget // 2,
        float32_mask_budget=device.float32_mask_budget // 2,
    )


def choose(device: str) -> Device:
    """Resolve `auto`, `cpu` or `cuda`. `auto` logs its choice."""
    if device not in ("auto", "cpu", "cuda"):
        raise InvalidInput(f"must be auto, cpu or cuda, not {device!r}", field="device")
    if device == "cpu":
        return CPU
    obstacle = cuda.start(CUDA.float16_attention)
    if obstacle is None:
        log.info("Running on CUDA, in float16")
        return CUDA
    if device == "cuda":
        raise DeviceUnavailable(f"CUDA is not in use: {obstacle}. Use the device cpu or auto")
    log.info("Running on the CPU, since %s", obstacle)
    return CPU


def thread_count() -> int:
    """`WHYWORD_THREADS`, or the physical cores within the process's affinity and its container's CPU limit."""
    setting = os.environ.get("WHYWORD_THREADS")
    if not setting:
        from joblib import cpu_count  # It is slow to import.

        return int(cpu_count(only_physical_cores=True))
    if not setting.isdecimal() or int(setting) < 1:
        raise InvalidInput(f"WHYWORD_THREADS must be a whole number above 0, not {setting!r}")
    return int(setting)


def open_session(graph: Path | bytes, device: Device, *, weights_folder: Path | None = None) -> Session:
    """A session whose float32 is true float32. A graph that is given as bytes has its weights in `weights_folder`."""
    # In float32, the memory-efficient kernel would build its products from TF32's, whatever `use_tf32` says.
    attention = AttentionKernels.PLAIN
    return create_session(
        graph, _options(), provider=device.provider, attention=attention, weights_folder=weights_folder
    )


def open_float16_session(graph: bytes, device: Device, *, weights_folder: Path | None = None) -> Session:
    """As `open_session`, for a graph whose attention is in float16."""
    attention = device.float16_attention
    return create_session(
        graph, _options(), provider=device.provider, attention=attention, weights_folder=weights_folder
    )


def inspect_graph(file: Path) -> Session:
    """A session to read inputs and outputs from. It opens in a moment, since it prepares no weights."""
    options = _options()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "1")
    return create_session(file, options, provider=CPU.provider)


def _options() -> ort.SessionOptions:
    options = ort.SessionOptions()
    options.intra_op_num_threads = thread_count()
    return options
