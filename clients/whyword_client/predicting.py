"""Sending the requests of one call of `predict` or `predict_many`, one after another."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from whyword.data.splitting import PredictQueue
from whyword.errors import DeadlineExceeded, InvalidInput, Overloaded
from whyword.schema import Failure, Prediction, Predictions, PredictRequest
from whyword_client import faults
from whyword_client.retries import retrying

Send = Callable[[PredictRequest], Awaitable[Predictions]]


async def next_results(queue: PredictQueue, send: Send, retries: int) -> list[Prediction | Failure]:
    """Send the queue's next request, if it has one, and take what results there are then. There may be none."""

    async def attempt() -> None:
        request = queue.next_request()
        try:
            reply = await send(request)
        except Overloaded:
            queue.halve()  # A busy queue may never have room for so much work at once.
            raise
        except (faults.NoAnswer, _TimeIsUp):
            raise
        except (InvalidInput, DeadlineExceeded) as error:
            queue.refused(error)
            return
        if len(reply.predictions) != len(request.texts):
            raise faults.unexpected(f"{len(request.texts)} texts got {len(reply.predictions)} predictions")
        queue.answered(reply.predictions)

    if queue.has_request:
        await retrying(attempt, retries)
    return queue.take()


class _TimeIsUp(DeadlineExceeded):
    """Of a whole call, which smaller requests cannot help."""


class SharedTimeout:
    """Lets the requests of one call take `seconds` together. As in any call, the pauses before retries do not count."""

    def __init__(self, send: Send, seconds: float) -> None:
        self._send = send
        self._seconds = seconds
        self._seconds_spent = 0.0

    async def __call__(self, request: PredictRequest) -> Predictions:
        # The first request has all the time, so the service itself says what becomes of it.
        seconds_left = self._seconds - self._seconds_spent if self._seconds_spent else None
        began = time.monotonic()
        try:
            async with asyncio.timeout(seconds_left):
                return await self._send(request)
        except TimeoutError:
            cause = f"the deadline of {self._seconds:g} s passed, and the work was stopped"
            raise _TimeIsUp(cause, field="timeout") from None
        finally:
            self._seconds_spent += time.monotonic() - began
