"""Keeping the methods' own linear algebra on one thread.

Its matrices are small, and BLAS's spinning workers would take the cores from the model. One thread also makes the
last digits the same whatever the machine's number of cores.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy  # noqa: F401 (its BLAS must be loaded before the controller looks)
from threadpoolctl import ThreadpoolController

_controller = ThreadpoolController()
_limit = ExitStack()
_lock = threading.Lock()
_threads_inside = 0


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS to one thread, within a `with` block or a decorated function.

    The limit is the whole process's, so the first thread to enter sets it and the last to leave lifts it.
    """
    global _threads_inside
    with _lock:
        if not _threads_inside:
            _limit.enter_context(_controller.limit(limits=1, user_api="blas"))
        _threads_inside += 1
    try:
        yield
    finally:
        with _lock:
            _threads_inside -= 1
            if not _threads_inside:
                _limit.close()
