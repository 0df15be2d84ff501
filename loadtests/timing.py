"""Clocks for the benchmarks."""

import platform
import time
from collections.abc import Callable
from pathlib import Path

_INTEGER_EXTENSIONS = ("avx2", "avx_vnni", "avx512f", "avx512_vnni", "amx_int8", "asimddp", "i8mm")


def cpu_name() -> str:
    """On Linux, with the extensions on which the speed of int8 depends."""
    description = Path("/proc/cpuinfo")
    if not description.exists():
        return platform.processor() or platform.machine()
    lines = (line.partition(":") for line in description.read_text().splitlines())
    fields = {key.strip(): value.strip() for key, _, value in lines}
    name = fields.get("model name", platform.machine())
    if "cpu family" in fields:  # A virtual machine may name no more than the brand.
        name += f", family {fields['cpu family']}, model {fields['model']}"
    flags = fields.get("flags", fields.get("Features", "")).split()
    return f"{name} ({', '.join(extension for extension in _INTEGER_EXTENSIONS if extension in flags)})"


def seconds(work: Callable[[], object], *, rest: float = 0) -> float:
    """Time one call, after a `rest` in which another library's threads stop spinning."""
    time.sleep(rest)
    began = time.perf_counter()
    work()
    return time.perf_counter() - began
