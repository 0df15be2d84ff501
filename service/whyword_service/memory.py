"""Giving memory back to the system after a burst of work. glibc would keep it in each thread's own heap."""

import asyncio
import ctypes
import gc
import platform

import psutil

from whyword_service.core import Core

_SECONDS_BETWEEN_LOOKS = 2
_WORTH_BYTES = 16 * 2**20

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


async def give_back_when_quiet(core: Core) -> None:
    """Until it is cancelled."""
    if _GLIBC:
        # malloc_trim leaves the top of a thread's heap alone, where glibc lets up to 64 MB lie free by default.
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 2**20)
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)  # Setting the other stops this one from growing by itself.
    process = psutil.Process()
    level = process.memory_info().rss
    while True:
        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        if core.is_quiet() and process.memory_info().rss > level + _WORTH_BYTES:
            await asyncio.to_thread(_give_back, core)
            level = process.memory_info().rss


def _give_back(core: Core) -> None:
    core.release_memory()
    gc.collect()  # The frames of a stopped request are in cycles with its error.
    if _GLIBC:
        _GLIBC.malloc_trim(0)
