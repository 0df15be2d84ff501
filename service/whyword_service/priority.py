"""Letting the event loop go ahead of the model, which keeps every core busy and would make refusals and probes late."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

_NICENESS = 10


@contextmanager
def new_threads_give_way() -> Iterator[None]:
    """Lower the priority of the threads that start meanwhile. Only Linux gives each thread a priority."""
    if sys.platform != "linux":
        yield
        return
    process = psutil.Process()
    earlier_ids = {thread.id for thread in process.threads()}
    yield
    for thread in process.threads():
        if thread.id not in earlier_ids:
            with suppress(OSError):  # It has ended, or a sandbox forbids this.
                os.setpriority(os.PRIO_PROCESS, thread.id, process.nice() + _NICENESS)
