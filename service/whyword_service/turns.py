"""Letting only a few requests do their arithmetic at once.

Python runs one thread at a time, so more would be no faster. They would each hold their matrices, and the event loop
would wait for them all after every system call.
"""

import threading
from collections import deque
from concurrent.futures import Future


class Turns:
    """A semaphore that serves in order, and whose waiters can be cancelled."""

    def __init__(self, count: int) -> None:
        self._free_count = count
        self._waiting: deque[Future[None]] = deque()
        self._lock = threading.Lock()

    def ask(self) -> Future[None]:
        """A future that is done when the turn has come. Unless it is cancelled before that, `give_back` must follow."""
        turn: Future[None] = Future()
        with self._lock:
            self._waiting.append(turn)
            self._hand_out()
        return turn

    def give_back(self) -> None:
        """End a turn, so that the next in line gets one."""
        with self._lock:
            self._free_count += 1
            self._hand_out()

    def _hand_out(self) -> None:
        while self._free_count and self._waiting:
            turn = self._waiting.popleft()
            if turn.set_running_or_notify_cancel():
                self._free_count -= 1
                turn.set_result(None)
