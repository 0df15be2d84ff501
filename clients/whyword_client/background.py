"""An event loop on a thread, for callers that have none.

A blocking socket cannot be interrupted from another thread, and a task can. So Ctrl-C, or leaving `explain_many`
early, hangs up at once, which stops the service's work. It also works where a loop is already running, as in Jupyter.
"""

import asyncio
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


def start(work: Coroutine[Any, Any, None]) -> None:
    """Do not wait. Finalisers use this, as they may run on the loop's own thread, or when that has gone."""
    if sys.is_finalizing():
        work.close()
    else:
        asyncio.run_coroutine_threadsafe(work, _loop())


def _loop() -> asyncio.AbstractEventLoop:
    if os.getpid() not in _loops:
        fresh = asyncio.new_event_loop()
        if _loops.setdefault(os.getpid(), fresh) is fresh:
            threading.Thread(target=fresh.run_forever, name=_THREAD, daemon=True).start()
        else:  # Another thread was first.
            fresh.close()
    return _loops[os.getpid()]
