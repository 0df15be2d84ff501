"""Starting CUDA, and finding out whether it really works on this machine."""

import contextlib
import ctypes
import functools
import io
import sys

import numpy as np
import onnxruntime as ort

from whyword.backends.onnx.runtime import (
    CUDA_PROVIDER,
    LOG_ONLY_FATAL,
    AttentionKernels,
    Inputs,
    create_session,
    run_session,
)
from whyword.errors import Error

ARENA_BYTES = 1536 << 20
"""The block of the GPU's memory on which all calls draw."""

_TEST_GRAPH_HEADER = '<ir_version: 8, opset_import: ["": 17, "com.microsoft": 1]> test'
_TEST_GRAPHS = {
    "a matrix product": "(float[8, 8] x) => (float[8, 8] y) {y = MatMul(x, x)}",
    "cuDNN, which the `gpu` extra brings": "(float[8, 8] x) => (float[8, 1] y) {y = ReduceL2<axes = [1]>(x)}",
    "attention": """(float16[8, 8] half, int32[1, 8] offsets, int32[2] bounds) => (float16[8, 8] y) {
        y = com.microsoft.PackedMultiHeadAttention<num_heads = 1>(half, half, half, , offsets, bounds)
    }""",
}
"""By what each shows to work, in the words of an error's message."""


@functools.cache
def start(attention: AttentionKernels) -> str | None:
    """Make CUDA ready for sessions with these kernels. The result is why it cannot be used, or None if it can."""
    if CUDA_PROVIDER not in ort.get_available_providers():
        return "this ONNX Runtime has no CUDA provider"
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "no NVIDIA driver is installed"
    with contextlib.redirect_stdout(io.StringIO()):  # It prints its complaints, which would spoil JSON output.
        ort.preload_dlls()
    # CUDA's kernels log past their session, and warn of every ScatterND.
    ort.set_default_logger_severity(LOG_ONLY_FATAL)
    try:
        _run_test_graphs(attention)
    except (Error, MemoryError) as error:
        return str(error)
    _share_one_arena()
    return None


def _run_test_graphs(attention: AttentionKernels) -> None:
    """A session opens without cuDNN, and on a GPU for which the wheel has no kernels. Only a call shows either."""
    from onnx import parser  # The onnx package is slow to import.

    inputs: Inputs = {
        "x": np.ones((8, 8), np.float32),
        "half": np.ones((8, 8), np.float16),
        "offsets": np.arange(8, dtype=np.int32)[None],
        "bounds": np.array([0, 8], np.int32),
    }
    for name, source in _TEST_GRAPHS.items():
        graph = parser.parse_model(f"{_TEST_GRAPH_HEADER} {source}").SerializeToString()
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        session = create_session(graph, options, provider=CUDA_PROVIDER, attention=attention)
        run_session(session, inputs, name=name)


def _share_one_arena() -> None:
    """Let all calls on CUDA draw on one block, which is taken at the first call.

    Else each session would keep blocks of its own, each twice as large as the last.
    """
    memory = ort.OrtMemoryInfo("Cuda", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT)
    arena = ort.OrtArenaCfg({"initial_chunk_size_bytes": ARENA_BYTES})
    with contextlib.suppress(RuntimeError):  # The program has registered an arena already.
        ort.create_and_register_allocator_v2(CUDA_PROVIDER, memory, {}, arena)
