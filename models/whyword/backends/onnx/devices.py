"""Choosing a device, and opening ONNX Runtime sessions that really run on it."""

import contextlib
import ctypes
import functools
import io
import logging
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntFlag
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whyword.errors import DeviceUnavailable, Error, InvalidInput, UnsupportedModel

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read when the runtime is imported.

import onnxruntime as ort

log = logging.getLogger("whyword")

Session: TypeAlias = ort.InferenceSession
Inputs = Mapping[str, NDArray[Any]]
"""Of one call, by their names in the graph."""

_ARENA_BYTES = 1536 << 20
_OUT_OF_MEMORY = re.compile("bad_alloc|Failed to allocate|out of memory|ALLOC_FAILED")
_CUDA_FAULT = re.compile("(CUDA|CUBLAS|CUDNN) (failure|error)|cuDNN is|CUDA Execution Provider")


class AttentionKernels(IntFlag):
    """Which kernels CUDA may choose from: the provider's option `sdpa_kernel`.

    Left to itself it takes cuDNN's from SM 90 on, which builds a plan for each shape, and shapes hardly repeat.
    """

    FLASH = 1
    MEMORY_EFFICIENT = 2
    PLAIN = 16


@dataclass(frozen=True)
class Device:
    """All in which running on one device differs from running on another. A budget is the most tokens in a call."""

    name: str
    provider: str
    half: bool
    budget: int
    """Of the forward graph, in any arithmetic but float32."""
    float32_budget: int
    backward_budget: int
    """Of the LRP graph and the ig graph, which keep every layer's activations."""
    shared_budget: int
    """A further limit, where other requests wait for the call to end."""
    mask_budget: int
    """Of a masked language model, whose call ends in a score for each row and vocabulary entry."""
    mask_rows: int
    """The most rows in such a call. For XLM-R, each takes 2 MB."""
    counts_padding: bool
    """Whether a budget counts attention's empty slots too, since it is there to bound memory and not time."""
    lane_multiple: int
    rows_ride_free: bool
    """Whether more rows hardly lengthen a call, so that a small call should carry others' rows too."""
    read_ahead: int
    """How many items of a batch are prepared together."""
    float32_cost: float
    """What a token costs in float32, in tokens of a prediction."""
    half_attention: AttentionKernels = AttentionKernels.FLASH | AttentionKernels.MEMORY_EFFICIENT


# With rows on the boundaries of the vector registers, a softmax sums them in one order wherever they lie. A row then
# gets the same bits in any call, so a method that chooses its next rows by the last ones chooses alike under load.
CPU = Device(
    "cpu",
    "CPUExecutionProvider",
    half=False,
    budget=384,
    float32_budget=512,
    backward_budget=256,
    shared_budget=96,
    mask_budget=1536,
    mask_rows=512,
    counts_padding=False,
    lane_multiple=16,
    rows_ride_free=False,
    read_ahead=64,
    float32_cost=1,
)
# The budgets keep a base model's calls within `_ARENA_BYTES`. Neither they nor `float32_cost` have been timed on a GPU.
CUDA = Device(
    "cuda",
    "CUDAExecutionProvider",
    half=True,
    budget=32_768,
    float32_budget=8192,
    backward_budget=2048,
    shared_budget=16_384,
    mask_budget=16_384,
    mask_rows=256,
    counts_padding=True,
    lane_multiple=8,
    rows_ride_free=True,
    read_ahead=256,
    float32_cost=8,
)


def choose(device: str) -> Device:
    """Resolve `auto`, `cpu` or `cuda`. `auto` logs its choice."""
    if device not in ("auto", "cpu", "cuda"):
        raise InvalidInput(f"device must be auto, cpu or cuda, not {device!r}")
    if device == "cpu":
        return CPU
    obstacle = _cuda_obstacle()
    if obstacle and device == "cuda":
        raise DeviceUnavailable(f"CUDA is not in use: {obstacle}. Use the device cpu or auto")
    log.info("Running on %s", f"the CPU, since {obstacle}" if obstacle else "CUDA, in float16")
    return CPU if obstacle else CUDA


def thread_count() -> int:
    """`WHYWORD_THREADS`, or the physical cores within the process's affinity and its container's CPU limit."""
    if setting := os.environ.get("WHYWORD_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise InvalidInput(f"WHYWORD_THREADS must be a whole number above 0, not {setting!r}")
        return int(setting)
    from joblib import cpu_count

    return int(cpu_count(only_physical_cores=True))


def open_session(graph: Path | bytes, device: Device, *, weights_folder: Path | None = None) -> ort.InferenceSession:
    """A graph that is given as bytes finds its weights in `weights_folder`. Its float32 is true float32."""
    # In float32, the memory-efficient kernel would build its products from TF32's, whatever `use_tf32` says.
    return _open(graph, device, weights_folder, AttentionKernels.PLAIN)


def open_half_session(graph: bytes, device: Device, *, weights_folder: Path | None = None) -> ort.InferenceSession:
    """As `open_session`, for a graph whose attention is in float16."""
    return _open(graph, device, weights_folder, device.half_attention)


def inspect_graph(file: Path) -> ort.InferenceSession:
    """A session to read inputs and outputs from. It opens in a moment, since it prepares no weights."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "1")
    return _open(file, CPU, None, AttentionKernels.PLAIN, options)


def run_session(session: ort.InferenceSession, inputs: Mapping[str, NDArray[Any]], *, name: str) -> list[NDArray[Any]]:
    """One call, with one copy to or from the device for each input and output. `inputs` may hold spare ones.

    It raises `MemoryError`, `DeviceUnavailable`, or `UnsupportedModel` with the model's `name`.
    """
    wanted = {expected.name: inputs[expected.name] for expected in session.get_inputs()}
    try:
        if session.get_providers()[0] == CPU.provider:  # There is nothing to copy, and binding would only take time.
            return list(session.run(None, wanted))
        return _run_bound(session, wanted)
    except MemoryError:
        raise
    except Exception as error:  # The runtime's errors share no base class.
        if _OUT_OF_MEMORY.search(str(error)):
            raise MemoryError(str(error)) from error
        if _CUDA_FAULT.search(str(error)):
            raise DeviceUnavailable(f"CUDA failed to run {name}: {error}") from error
        raise UnsupportedModel(f"ONNX Runtime cannot run {name}: {error}") from error


def _run_bound(session: ort.InferenceSession, inputs: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
    binding = session.io_binding()
    for name, value in inputs.items():
        binding.bind_cpu_input(name, value)
    for output in session.get_outputs():
        binding.bind_output(output.name, "cpu")
    session.run_with_iobinding(binding)
    return list(binding.copy_outputs_to_cpu())


def shrinking_options() -> ort.RunOptions:
    """With these, a call ends by freeing the main memory that its session holds in reserve."""
    options = ort.RunOptions()
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    return options


def _open(
    graph: Path | bytes,
    device: Device,
    weights_folder: Path | None,
    attention: AttentionKernels,
    options: ort.SessionOptions | None = None,
) -> ort.InferenceSession:
    options = options or ort.SessionOptions()
    if weights_folder:
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(weights_folder))
    options.log_severity_level = 4  # Failures arrive as exceptions.
    options.enable_mem_pattern = False  # It plans memory for each shape, and hardly two calls have the same one.
    options.intra_op_num_threads = thread_count()
    options.add_session_config_entry("session.force_spinning_stop", "1")
    is_cuda = device.provider == CUDA.provider
    provider_options = {}
    if is_cuda:
        provider_options = {"use_tf32": "0", "sdpa_kernel": str(attention.value)}
        # Calls share one arena, and the weights lie outside of it.
        options.add_session_config_entry("session.use_env_allocators", "1")
        options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
    try:
        session = ort.InferenceSession(graph, options, [(device.provider, provider_options)], enable_fallback=0)
    except Exception as error:  # The runtime's errors share no base class.
        if is_cuda and (_CUDA_FAULT.search(str(error)) or _OUT_OF_MEMORY.search(str(error))):
            raise DeviceUnavailable(f"ONNX Runtime cannot start {device.name}: {error}") from error
        source = weights_folder or (graph if isinstance(graph, Path) else "a graph")
        raise UnsupportedModel(
            f"cannot load {source}: {error}. Export the bundle again, or delete it if cached"
        ) from error
    # The runtime lists CUDA as available, and then falls back to the CPU with no more than a log line.
    if session.get_providers()[0] != device.provider:
        raise DeviceUnavailable("ONNX Runtime cannot load CUDA and cuDNN; install the `gpu` extra")
    return session


@functools.cache
def _cuda_obstacle() -> str | None:
    if CUDA.provider not in ort.get_available_providers():
        return "this ONNX Runtime has no CUDA provider"
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "no NVIDIA driver is installed"
    with contextlib.redirect_stdout(io.StringIO()):  # It prints its complaints, which would spoil JSON output.
        ort.preload_dlls()
    ort.set_default_logger_severity(4)  # CUDA's kernels log past their session, and warn of every ScatterND.
    try:
        _run_probe()
    except (Error, MemoryError) as error:
        return str(error)
    _share_one_arena()
    return None


def _run_probe() -> None:
    """A session opens without cuDNN, and on a GPU for which the wheel has no kernels. Only a call shows either."""
    from onnx import parser  # The onnx package is slow to import.

    cublas = "(float[8, 8] x) => (float[8, 8] y) {y = MatMul(x, x)}"
    cudnn = "(float[8, 8] x) => (float[8, 1] y) {y = ReduceL2<axes = [1]>(x)}"
    attention = """(float16[8, 8] half, int32[1, 8] offsets, int32[2] bounds) => (float16[8, 8] y) {
        y = com.microsoft.PackedMultiHeadAttention<num_heads = 1>(half, half, half, , offsets, bounds)
    }"""
    inputs: dict[str, NDArray[Any]] = {
        "x": np.ones((8, 8), np.float32),
        "half": np.ones((8, 8), np.float16),
        "offsets": np.arange(8, dtype=np.int32)[None],
        "bounds": np.array([0, 8], np.int32),
    }
    graphs = {"a matrix product": cublas, "cuDNN, which the `gpu` extra brings": cudnn, "attention": attention}
    for name, graph in graphs.items():
        model = parser.parse_model(f'<ir_version: 8, opset_import: ["": 17, "com.microsoft": 1]> probe {graph}')
        run_session(open_half_session(model.SerializeToString(), CUDA), inputs, name=name)


def _share_one_arena() -> None:
    """Let all calls on CUDA draw on one block, which is taken at the first call.

    Else each session would keep blocks of its own, each twice as large as the last.
    """
    memory = ort.OrtMemoryInfo("Cuda", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT)
    arena = ort.OrtArenaCfg({"initial_chunk_size_bytes": _ARENA_BYTES})
    with contextlib.suppress(RuntimeError):  # The program has registered an arena already.
        ort.create_and_register_allocator_v2(CUDA.provider, memory, {}, arena)
