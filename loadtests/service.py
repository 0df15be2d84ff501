"""The service's own figures: start, memory, cost, sharing, priority and overload. Run it on an idle machine.

It starts `whyword serve` on loopback, with the reply cache off, and stops it again.
"""

import asyncio
import gc
import itertools
import random
import statistics
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from http import HTTPStatus
from typing import Any, NamedTuple

import aiohttp
import numpy as np
import psutil

import whyword
from loadtests import corpus
from loadtests.serving import serving
from loadtests.timing import seconds

PARTS = ["cost", "sharing", "priority", "overload"]
KINDS = ["predict", "auto", "ig", "lrp", "shap", "lime", "shapley", "mix"]
"""Of the requests in an overload."""

_SHARING_CLIENTS = 16
_SHARING_ROUNDS = 3

_LIME_CLIENTS = 4
_PREDICTIONS_BESIDE_LIMES = 100
_IDLE_CPU_PERCENT = 15

_MIX = ["predict"] * 90 + ["lrp"] * 9 + ["lime"]
_REQUESTS_TO_FIND_THE_RATE = 8
_OVERLOAD_FACTOR = 10
_FLOOD_SECONDS = 60
_SECONDS_TO_SETTLE = 5


class TimedReply(NamedTuple):
    status: int
    seconds: float


class ServiceBenchmark:
    """Each `measure_` method runs one part, and prints its figures. `model` is the served one, in this process."""

    def __init__(
        self, http: aiohttp.ClientSession, server: psutil.Process, model: whyword.Model, texts: list[str]
    ) -> None:
        self._http = http
        self._server = server
        self._model = model
        self._texts = texts

    async def warm_up(self) -> None:
        """Send one request, and let the service come to rest."""
        await self._send("lime", "Warm up")
        await asyncio.sleep(2)

    async def measure_cost(self) -> None:
        """What the service adds to a prediction."""
        served_seconds = []
        added_seconds = []
        for text in self._texts:
            served = await self._predict(text)
            direct = seconds(partial(self._model.predict, [text]))
            served_seconds.append(served)
            added_seconds.append(served - direct)
        print(
            f"A prediction over HTTP: {1e3 * statistics.median(served_seconds):.1f} ms, "
            f"{1e3 * statistics.median(added_seconds):.1f} ms over the library"
        )

    async def measure_sharing(self) -> None:
        """Many clients with one text each, against one call of the library with all texts."""

        async def predict_each(waiting: Iterator[str]) -> None:
            for text in waiting:
                await self._predict(text)

        ratios = []
        calls_before = await self._metric("whyword_batch_requests_count")
        for _ in range(_SHARING_ROUNDS):
            library_seconds = seconds(partial(self._model.predict, self._texts))
            waiting = iter(self._texts)
            began = time.perf_counter()
            await asyncio.gather(*(predict_each(waiting) for _ in range(_SHARING_CLIENTS)))
            ratios.append(library_seconds / (time.perf_counter() - began))
        calls = await self._metric("whyword_batch_requests_count") - calls_before
        requests_a_call = _SHARING_ROUNDS * len(self._texts) / calls
        print(
            f"{_SHARING_CLIENTS} clients: {statistics.median(ratios):.1%} of the library's throughput, "
            f"{requests_a_call:.1f} requests a call"
        )

    async def measure_priority(self) -> None:
        """Predictions beside slow explanations, and how soon those stop when their clients hang up."""
        lime_statuses: Counter[int] = Counter()

        async def explain_for_ever(texts: Sequence[str]) -> None:
            for text in itertools.cycle(texts):
                reply = await self._send("lime", text)
                lime_statuses[reply.status] += 1
                await asyncio.sleep(0.2)

        idle_median = statistics.median(await self._predict_at_leisure())
        texts_by_client = [self._texts[client::_LIME_CLIENTS] for client in range(_LIME_CLIENTS)]
        lime_clients = [asyncio.create_task(explain_for_ever(texts)) for texts in texts_by_client]
        await asyncio.sleep(1)
        busy_p95 = np.quantile(await self._predict_at_leisure(), 0.95)
        running = await self._metric("whyword_queue_requests")
        print(f"{running:.0f} limes are running; by status, {dict(lime_statuses)} ended")
        print(
            f"Beside {_LIME_CLIENTS} limes: p95 {1e3 * busy_p95:.0f} ms, "
            f"{busy_p95 / idle_median:.1f}× the idle median, {1e3 * idle_median:.0f} ms"
        )

        for client in lime_clients:
            client.cancel()
        began = time.perf_counter()
        while await asyncio.to_thread(self._server.cpu_percent, interval=0.1) > _IDLE_CPU_PERCENT:
            pass
        print(f"After they hang up, the CPU is idle within {time.perf_counter() - began:.1f} s")

    async def measure_overload(self, kind: str) -> None:
        """Ten times what the service answers of one of the `KINDS`, for a minute."""
        kinds = _MIX if kind == "mix" else [kind] * _REQUESTS_TO_FIND_THE_RATE
        began = time.perf_counter()
        await asyncio.gather(*map(self._send, kinds, self._texts))
        rate = _OVERLOAD_FACTOR * len(kinds) / (time.perf_counter() - began)
        await asyncio.sleep(_SECONDS_TO_SETTLE)
        memory_before = self._own_gigabytes()

        peak_memory = memory_before
        requests = []
        began = time.perf_counter()
        for number in range(int(_FLOOD_SECONDS * rate)):
            due = began + number / rate
            await asyncio.sleep(max(0, due - time.perf_counter()))
            requests.append(asyncio.create_task(self._send(random.choice(kinds), random.choice(self._texts))))
            peak_memory = max(peak_memory, self._own_gigabytes())
        replies = await asyncio.gather(*requests)
        await asyncio.sleep(_SECONDS_TO_SETTLE)

        statuses = Counter(reply.status for reply in replies)
        print(
            f"{kind}: {rate:.1f} requests a second, {dict(statuses)}; {_speed_of_refusals(replies)}; "
            f"own memory {memory_before:.2f}, {peak_memory:.2f} and then {self._own_gigabytes():.2f} GB",
            flush=True,
        )

    async def _send(self, kind: str, text: str) -> TimedReply:
        """`kind` is `predict`, or the method of an explanation."""
        if kind == "predict":
            return await self._post("/v1/predict", {"texts": [text]})
        return await self._post("/v1/explain", {"text": text, "method": kind})

    async def _post(self, path: str, body: dict[str, Any]) -> TimedReply:
        began = time.perf_counter()
        async with self._http.post(path, json=body) as reply:
            await reply.read()
        return TimedReply(reply.status, time.perf_counter() - began)

    async def _predict(self, text: str) -> float:
        """The seconds of a prediction, which must succeed."""
        reply = await self._send("predict", text)
        assert reply.status == HTTPStatus.OK, reply.status
        return reply.seconds

    async def _predict_at_leisure(self) -> list[float]:
        """The seconds of predictions that come one at a time, at random moments."""
        latencies = []
        for text in self._texts[:_PREDICTIONS_BESIDE_LIMES]:
            await asyncio.sleep(random.uniform(0.02, 0.2))
            latencies.append(await self._predict(text))
        return latencies

    async def _metric(self, name: str) -> float:
        """The sum of its series."""
        async with self._http.get("/metrics") as reply:
            lines = (await reply.text()).splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))

    def _own_gigabytes(self) -> float:
        """Without the mapped files. More of the table of embeddings is read in with every new word."""
        memory = self._server.memory_info()
        return float((memory.rss - memory.shared) / 1e9)


def _speed_of_refusals(replies: Sequence[TimedReply]) -> str:
    refusals = [reply.seconds for reply in replies if reply.status == HTTPStatus.TOO_MANY_REQUESTS]
    if not refusals:
        return "no refusal"
    return f"refusals p99 {1e3 * np.quantile(refusals, 0.99):.0f} ms, the slowest {1e3 * max(refusals):.0f} ms"


async def run_part(benchmark: ServiceBenchmark, part: str, overload_kinds: Sequence[str]) -> None:
    """Run one of the `PARTS`."""
    if part == "cost":
        await benchmark.measure_cost()
    elif part == "sharing":
        await benchmark.measure_sharing()
    elif part == "priority":
        await benchmark.measure_priority()
    else:
        for kind in overload_kinds:
            await benchmark.measure_overload(kind)


async def main() -> None:
    parser = corpus.argument_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS, help="of the requests in an overload")
    args = parser.parse_args()
    texts = [sentence.text for sentence in corpus.of_typical_length(corpus.read(args.data))]
    model = whyword.load()  # It also builds the bundle that the service starts from.
    random.seed(0)
    gc.disable()  # Our own pauses would count as the service's.
    with serving() as (url, server):
        async with aiohttp.ClientSession(url, connector=aiohttp.TCPConnector(limit=0)) as http:
            benchmark = ServiceBenchmark(http, server, model, texts)
            await benchmark.warm_up()
            print(f"Resident: {server.memory_info().rss / 1e9:.2f} GB")
            for part in args.parts:
                await run_part(benchmark, part, args.kinds)
            print(f"Resident at the end: {server.memory_info().rss / 1e9:.2f} GB")


if __name__ == "__main__":
    asyncio.run(main())
