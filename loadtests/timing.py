"""Timing work, and naming the CPU that it was timed on."""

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
    fields = {}
    for line in description.read_text().splitlines():
        key, _, value = line.partition(":")
        fields[key.strip()] = value.strip()
    name = fields.get("model name", platform.machine())
    if "cpu family" in fields:  # A virtual machine may name no more than the brand.
        name += f", family {fields['cpu family']}, model {fields['model']}"
    flags = fields.get("flags", fields.get("Features", "")).split()  # On x86, and on ARM.
    extensions = [extension for extension in _INTEGER_EXTENSIONS if extension in flags]
    return f"{name} ({', '.join(extensions)})"


def seconds(work: Callable[[], object], *, rest: float = 0) -> float:
    """Time one call, after a `rest` in which another library's threads stop spinning."""
    time.sleep(rest)
    began = time.perf_counter()
    work()
    return time.perf_counter() - began
