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
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune_allocator() -> None:
    """Call it before the service's threads start."""
    if _GLIBC:
        # With a heap for each of many threads, no request could use what the last one had freed.
        _GLIBC.mallopt(_M_ARENA_MAX, 2)
        # malloc_trim leaves the top of a thread's heap alone, where glibc lets up to 64 MB lie free by default.
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 2**20)
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)  # Setting the last one stops this from growing by itself.


async def give_back_when_quiet(core: Core) -> None:
    """Until it is cancelled."""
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
