"""An event loop on a thread, for callers that have none.

A blocking socket cannot be interrupted from another thread, and a task can. So Ctrl-C, or leaving `explain_many`
early, hangs up at once, which stops the service's work. It also works where a loop is already running, as in Jupyter.
"""

import asyncio
import concurrent.futures
import os
import sys
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")

_loops: dict[int, asyncio.AbstractEventLoop] = {}
"""By process id: a forked child inherits its parent's loop, but not the thread."""
_THREAD = "whyword-client"


def run(work: Coroutine[Any, Any, T]) -> T:
    """Wait for `work`, and cancel it if the wait is interrupted."""
    future = asyncio.run_coroutine_threadsafe(work, _loop())
    try:
        return future.result()
    finally:
        future.cancel()


def clean_up(work: Coroutine[Any, Any, None]) -> None:
    """As `run`, for finalisers, which may run on the loop's own thread, under any lock, or when the loop has gone."""
    if sys.is_finalizing():
        work.close()
        return
    future = asyncio.run_coroutine_threadsafe(work, _loop())
    if threading.current_thread().name != _THREAD:
        concurrent.futures.wait([future], timeout=1)


def _loop() -> asyncio.AbstractEventLoop:
    if os.getpid() not in _loops:
        fresh = asyncio.new_event_loop()
        if _loops.setdefault(os.getpid(), fresh) is fresh:
            threading.Thread(target=fresh.run_forever, name=_THREAD, daemon=True).start()
        else:  # Another thread was first.
            fresh.close()
    return _loops[os.getpid()]
