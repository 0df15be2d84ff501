"""Choosing a device, and opening ONNX Runtime sessions that really run on it."""

import contextlib
import ctypes
import functools
import io
import logging
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from whyword.errors import DeviceUnavailable, InvalidInput, UnsupportedModel

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read when the runtime is imported.

import onnxruntime as ort

log = logging.getLogger("whyword")


@dataclass(frozen=True)
class Device:
    """All in which running on one device differs from running on another."""

    name: str
    provider: str
    half: bool
    budget: int
    """The most tokens in a model call."""
    shared_budget: int
    """The same, where other requests wait for the call to end."""
    mask_budget: int
    """The most tokens in a call of a masked language model, which ends in a score for each row and vocabulary entry."""
    lane_multiple: int
    rows_ride_free: bool
    """Whether more rows hardly lengthen a call, so that a prediction's call may carry others' too."""


# With rows on the boundaries of the vector registers, a softmax sums them in one order wherever they lie. A row then
# gets the same bits in any call, so a method that chooses its next rows by the last ones chooses alike under load.
CPU = Device(
    "cpu",
    "CPUExecutionProvider",
    half=False,
    budget=512,
    shared_budget=96,
    mask_budget=1536,
    lane_multiple=16,
    rows_ride_free=False,
)
# CUDA's memory-efficient attention takes a bias only if its rows are a multiple of 8 long.
CUDA = Device(
    "cuda",
    "CUDAExecutionProvider",
    half=True,
    budget=32_768,
    shared_budget=16_384,
    mask_budget=4096,
    lane_multiple=8,
    rows_ride_free=True,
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
    """A graph that is given as bytes finds its weights in `weights_folder`."""
    options = ort.SessionOptions()
    if weights_folder:
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(weights_folder))
    options.intra_op_num_threads = thread_count()
    options.log_severity_level = 4  # Failures arrive as exceptions.
    options.enable_mem_pattern = False  # It plans memory for each shape, and hardly two calls have the same one.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        session = ort.InferenceSession(graph, options, providers=[device.provider], enable_fallback=0)
    except Exception as error:  # The runtime's errors share no base class.
        if device.provider != CPU.provider:
            raise DeviceUnavailable(f"ONNX Runtime cannot start {device.name}: {error}") from error
        raise UnsupportedModel(
            f"cannot load {weights_folder or graph!s}: {error}. Export the bundle again, or delete it if cached"
        ) from error
    # The runtime lists CUDA as available, and then falls back to the CPU with no more than a log line.
    if session.get_providers()[0] != device.provider:
        raise DeviceUnavailable("ONNX Runtime cannot load CUDA and cuDNN; install the `gpu` extra")
    return session


def shrinking_options() -> ort.RunOptions:
    """With these, a call ends by freeing the main memory that its session holds in reserve."""
    options = ort.RunOptions()
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    return options


@functools.cache
def _cuda_obstacle() -> str | None:
    if CUDA.provider not in ort.get_available_providers():
        return "this ONNX Runtime has no CUDA provider"
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "no NVIDIA driver is installed"
    from onnx import parser

    with contextlib.redirect_stdout(io.StringIO()):  # It prints its complaints, which would spoil JSON output.
        ort.preload_dlls()
    probe = parser.parse_model('<ir_version: 8, opset_import: ["": 17]> g (float[1] x) => (float[1] y) {y = Relu(x)}')
    try:
        open_session(probe.SerializeToString(), CUDA)
    except DeviceUnavailable as error:
        return error.message
    return None
