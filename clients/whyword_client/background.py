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

Result = TypeVar("Result")

_loops: dict[int, asyncio.AbstractEventLoop] = {}
"""By process id: a forked child inherits its parent's loop, but not the thread."""
_THREAD_NAME = "whyword-client"
_CLEAN_UP_SECONDS = 1


def run(work: Coroutine[Any, Any, Result]) -> Result:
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
    if threading.current_thread().name != _THREAD_NAME:
        concurrent.futures.wait([future], timeout=_CLEAN_UP_SECONDS)


def _loop() -> asyncio.AbstractEventLoop:
    """This process's loop. It takes no lock, since a finaliser may come here while the same thread holds it."""
    process_id = os.getpid()
    if process_id not in _loops:
        new_loop = asyncio.new_event_loop()
        winning_loop = _loops.setdefault(process_id, new_loop)
        if winning_loop is new_loop:
            threading.Thread(target=new_loop.run_forever, name=_THREAD_NAME, daemon=True).start()
        else:  # Another thread was first.
            new_loop.close()
    return _loops[process_id]
