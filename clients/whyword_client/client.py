"""The blocking client."""

import functools
import os
import weakref
from collections.abc import Generator, Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Self, Unpack

from whyword.data.splitting import lazy_items, predict_options
from whyword.schema import (
    Choice,
    ExplainOptions,
    ExplainRequest,
    Explanation,
    Failure,
    Importance,
    LongText,
    Masking,
    ModelInfo,
    Prediction,
    Probe,
    Rationale,
    ScoreReply,
)
from whyword.schema.containers import explain_items, predict_items
from whyword_client import background
from whyword_client.async_client import DEFAULT_URL, AsyncClient, Item
from whyword_client.in_flight import InFlight


class Client:
    """A whyword service at an `http://`, `https://`, `grpc://` or `grpcs://` address. Threads may share it.

    `timeout` is the deadline in seconds of each attempt, for a call that names none; with None, the service's own
    holds and the client waits without limit. `retries` counts the further attempts after `Overloaded` or
    `Unavailable`. `concurrency` is the most requests that one `explain_many` has in flight. `ca` is a PEM file of the
    authorities to trust. `api_key` and `ca` default to `WHYWORD_API_KEY` and `WHYWORD_CA`.
    """

    def __init__(
        self,
        url: str = DEFAULT_URL,
        *,
        api_key: str | None = None,
        timeout: float | None = 60,
        retries: int = 4,
        concurrency: int = 8,
        ca: str | Path | None = None,
    ) -> None:
        self._open = functools.partial(
            AsyncClient, url, api_key=api_key, timeout=timeout, retries=retries, concurrency=concurrency, ca=ca
        )
        self._by_process: dict[int, AsyncClient] = {}  # A forked child must not use its parent's connections.
        self.url = self._client.url
        finaliser = weakref.finalize(self, _close_when_collected, self._by_process)
        finaliser.atexit = False

    def predict(
        self,
        texts: str | Iterable[str | Sequence[str]],
        *,
        long_text: LongText | None = None,
        model: str | None = None,
        timeout: float | None = None,
    ) -> list[Prediction]:
        """One prediction a text, in as many requests as the service's limits need. A list of two texts is a pair.

        The requests share `timeout`. Without it, each has the client's. A wrong text raises: see `predict_many`.
        """
        return background.run(
            self._client.predict(predict_items(texts), long_text=long_text, model=model, timeout=timeout)
        )

    def predict_many(
        self,
        texts: str | Iterable[str | Sequence[str]],
        *,
        long_text: LongText | None = None,
        model: str | None = None,
        timeout: float | None = None,
    ) -> Generator[Prediction | Failure, None, None]:
        """Classify texts and pairs lazily and in order. A wrong one yields a `Failure`, and the rest go on.

        `timeout` is the deadline of each request. A fault of the service is raised, after the results before it.
        """
        queue = self._client._new_predict_queue(predict_options(long_text=long_text, model=model, timeout=timeout))
        remaining = lazy_items(texts)
        while queue.fill(remaining):  # On the caller's thread, as in `explain_many`.
            yield from background.run(self._client._next_predictions(queue))

    def choose(
        self,
        question: str,
        options: Iterable[str],
        *,
        long_text: LongText | None = None,
        model: str | None = None,
        timeout: float | None = None,
    ) -> Choice:
        """The best of the options, by a multiple-choice model."""
        choice = self._client.choose(
            question, predict_items(options, "options"), long_text=long_text, model=model, timeout=timeout
        )
        return background.run(choice)

    def probe(
        self,
        statements: Iterable[str],
        *,
        masking: Masking = "token",
        model: str | None = None,
        timeout: float | None = None,
    ) -> Probe:
        """Rank statements by their pseudo-log-likelihood under a masked language model."""
        return background.run(
            self._client.probe(predict_items(statements, "statements"), masking=masking, model=model, timeout=timeout)
        )

    def explain(self, text: str, **options: Unpack[ExplainOptions]) -> Explanation:
        """Why the model gives `text` its label. The options are the fields of `ExplainRequest`."""
        return background.run(self._client.explain(text, **options))

    def explain_many(
        self, items: Iterable[Item], **options: Unpack[ExplainOptions]
    ) -> Generator[Explanation | Failure, None, None]:
        """Explain texts or requests lazily and in order. A wrong one yields a `Failure`, and the rest go on.

        `options` are the items' defaults. A fault of the service is raised, after the results before it.
        """
        remaining = iter(explain_items(items))
        in_flight = self._client._new_in_flight()
        try:
            while True:
                # Drawn here, so that the caller's own code, such as a database cursor, runs on the caller's thread.
                new_items = [ExplainRequest.fields(item, options) for item in islice(remaining, in_flight.room)]
                if not new_items and not in_flight:
                    return
                yield background.run(_send_and_take(in_flight, new_items))
        finally:
            background.clean_up(in_flight.close())

    def agreement(
        self,
        scores: Iterable[float | None],
        rationale: Rationale | Mapping[str, Any],
        *,
        importance: Importance = "absolute",
        rbo_p: float = 0.68,
        top_k: int = 5,
    ) -> ScoreReply:
        """How well each word's score agrees with a rationale, given by word indices. No model runs."""
        return background.run(
            self._client.agreement(scores, rationale, importance=importance, rbo_p=rbo_p, top_k=top_k)
        )

    def models(self) -> list[ModelInfo]:
        """The served models. The first is the default."""
        return background.run(self._client.models())

    def close(self) -> None:
        """End the connections. The client cannot be used after that."""
        background.run(self._client.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<whyword_client.Client {self.url}>"

    @property
    def _client(self) -> AsyncClient:
        process_id = os.getpid()
        if process_id not in self._by_process:
            self._by_process.setdefault(process_id, self._open())  # Of two threads, the first one's client stays.
        return self._by_process[process_id]


async def _send_and_take(in_flight: InFlight, new_items: list[Any]) -> Explanation | Failure:
    for fields in new_items:
        in_flight.add(fields)
    return await in_flight.take()


def _close_when_collected(by_process: dict[int, AsyncClient]) -> None:
    client = by_process.get(os.getpid())
    if client:
        background.clean_up(client.close())
