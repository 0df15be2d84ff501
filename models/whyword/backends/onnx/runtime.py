"""Opening and calling ONNX Runtime's sessions, with its failures turned into whyword's errors."""

import re
from collections.abc import Mapping
from enum import IntFlag
from pathlib import Path
from typing import Any, TypeAlias

import onnxruntime as ort
from numpy.typing import NDArray

from whyword.errors import DeviceUnavailable, UnsupportedModel

Session: TypeAlias = ort.InferenceSession
Inputs = Mapping[str, NDArray[Any]]
"""Of one call, by their names in the graph."""

CPU_PROVIDER = "CPUExecutionProvider"
CUDA_PROVIDER = "CUDAExecutionProvider"
LOG_ONLY_FATAL = 4

# The runtime's errors share no base class and have no codes, so only their words tell them apart.
_OUT_OF_MEMORY = re.compile("bad_alloc|Failed to allocate|out of memory|ALLOC_FAILED")
_CUDA_FAULT = re.compile("(CUDA|CUBLAS|CUDNN) (failure|error)|cuDNN is|CUDA Execution Provider")


class AttentionKernels(IntFlag):
    """Which kernels CUDA may choose from: the provider's option `sdpa_kernel`.

    Left to itself it takes cuDNN's from SM 90 on, which builds a plan for each shape, and shapes hardly repeat.
    """

    FLASH = 1
    MEMORY_EFFICIENT = 2
    PLAIN = 16


def create_session(
    graph: Path | bytes,
    options: ort.SessionOptions,
    *,
    provider: str,
    attention: AttentionKernels = AttentionKernels.PLAIN,
    weights_folder: Path | None = None,
) -> Session:
    """A session that really runs on the `provider`. A graph that is given as bytes has its weights in `weights_folder`.

    It raises `DeviceUnavailable` or `UnsupportedModel`.
    """
    if weights_folder:
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(weights_folder))
    options.log_severity_level = LOG_ONLY_FATAL  # Failures arrive as exceptions.
    options.enable_mem_pattern = False  # It plans memory for each shape, and hardly two calls have the same one.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    provider_options = {}
    if provider == CUDA_PROVIDER:
        provider_options = {"use_tf32": "0", "sdpa_kernel": str(attention.value)}
        # Calls share one arena, and the weights lie outside of it.
        options.add_session_config_entry("session.use_env_allocators", "1")
        options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
    try:
        session = ort.InferenceSession(graph, options, [(provider, provider_options)], enable_fallback=0)
    except Exception as error:
        is_the_devices_fault = _CUDA_FAULT.search(str(error)) or _OUT_OF_MEMORY.search(str(error))
        if provider == CUDA_PROVIDER and is_the_devices_fault:
            raise DeviceUnavailable(f"ONNX Runtime cannot start cuda: {error}") from error
        source = weights_folder or (graph if isinstance(graph, Path) else "a graph")
        raise UnsupportedModel(
            f"cannot load {source}: {error}. Export the bundle again, or delete it if cached"
        ) from error
    # The runtime lists CUDA as available, and then falls back to the CPU with no more than a log line.
    if session.get_providers()[0] != provider:
        raise DeviceUnavailable("ONNX Runtime cannot load CUDA and cuDNN; install the `gpu` extra")
    return session


def run_session(session: Session, inputs: Inputs, *, name: str, then_shrink: bool = False) -> list[NDArray[Any]]:
    """One call, with one copy to or from the device for each input and output. `inputs` may hold spare ones.

    `then_shrink` is as `shrink_session`, on the CPU.
    It raises `MemoryError`, `DeviceUnavailable`, or `UnsupportedModel` with the model's `name`.
    """
    expected_inputs = inputs_for(session, inputs)
    try:
        if session.get_providers()[0] == CPU_PROVIDER:  # There is nothing to copy, and binding would only take time.
            return list(session.run(None, expected_inputs, _shrinking() if then_shrink else None))
        return _run_bound(session, expected_inputs)
    except MemoryError:
        raise
    except Exception as error:
        if _OUT_OF_MEMORY.search(str(error)):
            raise MemoryError(str(error)) from error
        if _CUDA_FAULT.search(str(error)):
            raise DeviceUnavailable(f"CUDA failed to run {name}: {error}") from error
        raise UnsupportedModel(f"ONNX Runtime cannot run {name}: {error}") from error


def shrink_session(session: Session, inputs: Inputs) -> None:
    """Free the main memory that a session holds in reserve. The runtime does that only at the end of a call."""
    session.run(None, inputs_for(session, inputs), _shrinking())


def input_names(session: Session) -> list[str]:
    """Those that the session's graph takes."""
    return [expected.name for expected in session.get_inputs()]


def inputs_for(session: Session, inputs: Inputs) -> dict[str, NDArray[Any]]:
    """Those of the inputs that the session's graph takes. The runtime refuses any other."""
    return {name: inputs[name] for name in input_names(session)}


def _shrinking() -> ort.RunOptions:
    options = ort.RunOptions()
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    return options


def _run_bound(session: Session, inputs: Inputs) -> list[NDArray[Any]]:
    binding = session.io_binding()
    for name, value in inputs.items():
        binding.bind_cpu_input(name, value)
    for output in session.get_outputs():
        binding.bind_output(output.name, "cpu")
    session.run_with_iobinding(binding)
    return list(binding.copy_outputs_to_cpu())
