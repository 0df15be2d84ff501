"""A clock and a model that move only when a test says so. As a program, it is `whyword serve` with both.

The program reads the commands `advance SECONDS`, `hold` and `release` from its input, and logs each when it is done.
"""

import asyncio
import functools
import sys
import threading
from contextlib import asynccontextmanager
from dataclasses import dataclass

from whyword.backends.backend import Backend
from whyword.tasks import cost
from whyword_service.clock import Clock

SECONDS_A_TOKEN = 5e-6
"""What the program takes its models to need, however busy the machine is."""


@dataclass(eq=False)
class _Timer:
    moment: float
    loop: asyncio.AbstractEventLoop
    callback: object
    is_cancelled: bool = False

    def cancel(self):
        self.is_cancelled = True

    def fire(self):
        if not self.is_cancelled:
            self.callback()


class DrivenClock(Clock):
    def __init__(self):
        self._now = 0.0
        self._timers = []
        self._lock = threading.Lock()

    def now(self):
        return self._now

    def advance(self, seconds):
        """From any thread. What falls due runs in its event loop's next round."""
        with self._lock:
            self._now += seconds
            live = [timer for timer in self._timers if not timer.is_cancelled]
            due = [timer for timer in live if timer.moment <= self._now]
            self._timers = [timer for timer in live if timer.moment > self._now]
        for timer in due:
            timer.loop.call_soon_threadsafe(timer.fire)

    def call_at(self, moment, callback):
        timer = _Timer(moment, asyncio.get_running_loop(), callback)
        with self._lock:
            self._timers.append(timer)
        self.advance(0)
        return timer

    @asynccontextmanager
    async def timeout_at(self, deadline):
        async with asyncio.timeout(None) as timeout:
            timer = self.call_at(deadline, lambda: timeout.reschedule(0))
            try:
                yield
            finally:
                timer.cancel()


def main():
    from whyword_cli.main import main as whyword
    from whyword_service import server
    from whyword_service.shared_calls import SharedCall

    clock = DrivenClock()
    may_call = threading.Event()
    may_call.set()
    run_call = SharedCall.run

    def run_unless_held(call):
        if not may_call.is_set():
            print("driven: a call is held", file=sys.stderr, flush=True)
        may_call.wait()
        return run_call(call)

    def obey(commands):
        for line in commands:
            match line.decode().split():
                case ["advance", seconds]:
                    clock.advance(float(seconds))
                case ["hold"]:
                    may_call.clear()
                case ["release"]:
                    may_call.set()
            print("driven: done", file=sys.stderr, flush=True)

    SharedCall.run = run_unless_held
    Backend.seconds_per_token = Backend.idle_seconds_per_token = lambda _: SECONDS_A_TOKEN
    cost._slowness = lambda: 1.0
    server.serve = functools.partial(server.serve, clock=clock)
    # Python cannot exit while a thread holds the lock of a buffered input.
    threading.Thread(target=obey, args=[sys.stdin.buffer.raw], daemon=True).start()
    return whyword(["serve"])


if __name__ == "__main__":
    sys.exit(main())
