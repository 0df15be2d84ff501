"""Giving memory back to the system after a burst of work. glibc would keep it in each thread's own heap."""

import asyncio
import ctypes
import gc
import os
import platform

import psutil

from whyword.backends.onnx.devices import thread_count
from whyword_service.core import Core

_SECONDS_BETWEEN_LOOKS = 2
_BYTES_WORTH_GIVING_BACK = 16 * 2**20
_FEWEST_HEAPS = 2
_TRIM_BYTES = 2**20
_MMAP_BYTES = 32 * 2**20

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
# The parameters of mallopt, from malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8


def tune_allocator() -> None:
    """Make glibc reuse and return memory. Call it before threads start: at ten heaps, glibc fixes their limit."""
    if _GLIBC is None:
        return
    if "MALLOC_ARENA_MAX" not in os.environ:
        # With a heap for each of hundreds of threads, no request could use what the last one had freed. But a
        # thread keeps its heap and waits for its lock, and the tokenizer allocates on every core at once.
        _GLIBC.mallopt(_M_ARENA_MAX, max(_FEWEST_HEAPS, thread_count()))
    # malloc_trim leaves the top of a thread's heap alone, where glibc lets up to 64 MB lie free by default.
    _GLIBC.mallopt(_M_TRIM_THRESHOLD, _TRIM_BYTES)
    # glibc raises this threshold by itself, but no longer once the one above is set.
    _GLIBC.mallopt(_M_MMAP_THRESHOLD, _MMAP_BYTES)


def settle_after_start() -> None:
    """Give back what loading left over. What remains stays for good, so the collector need never walk it again."""
    _collect_and_trim()
    gc.freeze()  # A full collection of it would stall every request.


async def give_back_when_quiet(core: Core) -> None:
    """Give memory back whenever the process has grown and no request runs, until this is cancelled."""
    process = psutil.Process()
    settled_bytes = process.memory_info().rss
    while True:
        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        if core.is_quiet and process.memory_info().rss > settled_bytes + _BYTES_WORTH_GIVING_BACK:
            await asyncio.to_thread(_give_back, core)
            settled_bytes = process.memory_info().rss


def _give_back(core: Core) -> None:
    core.catalogue.release_memory()
    _collect_and_trim()


def _collect_and_trim() -> None:
    gc.collect()  # The frames of a stopped request are in cycles with its error.
    if _GLIBC:
        _GLIBC.malloc_trim(0)
