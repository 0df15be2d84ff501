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
from collections.abc import Iterator
from functools import partial
from typing import Any

import aiohttp
import numpy as np
import psutil

import whyword
from loadtests import corpus
from loadtests.serving import serving
from loadtests.timing import seconds

_KINDS = ["predict", "auto", "ig", "lrp", "shap", "lime", "shapley", "mix"]
_MIX = ["predict"] * 90 + ["lrp"] * 9 + ["lime"]
_FLOOD_SECONDS, _SECONDS_TO_SETTLE = 60, 5


class Bench:
    def __init__(
        self,
        http: aiohttp.ClientSession,
        server: psutil.Process,
        model: whyword.Model,
        texts: list[str],
        kinds: list[str],
    ) -> None:
        self.http, self.server, self.model, self.texts = http, server, model, texts
        self.kinds = kinds

    async def post(self, route: str, **body: Any) -> tuple[int, float]:
        began = time.perf_counter()
        async with self.http.post(f"/v1/{route}", json=body) as reply:
            await reply.read()
        return reply.status, time.perf_counter() - began

    async def predict(self, text: str) -> float:
        status, spent = await self.post("predict", texts=[text])
        assert status == 200, status
        return spent

    async def metric(self, name: str) -> float:
        async with self.http.get("/metrics") as reply:
            return sum(float(line.split()[-1]) for line in (await reply.text()).splitlines() if line.startswith(name))

    def resident(self) -> float:
        return float(self.server.memory_info().rss / 1e9)

    def own_memory(self) -> float:
        """Without the mapped files. More of the table of embeddings is read in with every new word."""
        memory = self.server.memory_info()
        return float((memory.rss - memory.shared) / 1e9)

    async def cost(self) -> None:
        pairs = [(await self.predict(text), seconds(partial(self.model.predict, [text]))) for text in self.texts]
        over = statistics.median(served - direct for served, direct in pairs)
        served = statistics.median(served for served, _ in pairs)
        print(f"A prediction over HTTP: {1e3 * served:.1f} ms, {1e3 * over:.1f} ms over the library")

    async def sharing(self) -> None:
        ratios, calls = [], await self.metric("whyword_batch_requests_count")
        for _ in range(3):
            library, waiting, began = (
                seconds(partial(self.model.predict, self.texts)),
                iter(self.texts),
                time.perf_counter(),
            )

            async def client(waiting: Iterator[str] = waiting) -> None:
                for text in waiting:
                    await self.predict(text)

            await asyncio.gather(*(client() for _ in range(16)))
            ratios.append(library / (time.perf_counter() - began))
        shared = 3 * len(self.texts) / (await self.metric("whyword_batch_requests_count") - calls)
        print(f"16 clients: {statistics.median(ratios):.1%} of the library's throughput, {shared:.1f} requests a call")

    async def priority(self) -> None:
        async def latencies() -> list[float]:
            found = []
            for text in self.texts[:100]:
                await asyncio.sleep(random.uniform(0.02, 0.2))
                found.append(await self.predict(text))
            return found

        async def explain_for_ever(first: int) -> None:
            for text in itertools.cycle(self.texts[first::4]):
                limes[(await self.post("explain", text=text, method="lime"))[0]] += 1
                await asyncio.sleep(0.2)

        limes: Counter[int] = Counter()
        idle = statistics.median(await latencies())
        load = [asyncio.ensure_future(explain_for_ever(first)) for first in range(4)]
        await asyncio.sleep(1)
        busy = np.quantile(await latencies(), 0.95)
        print(f"{await self.metric('whyword_queue_requests'):.0f} limes are running; by status, {dict(limes)} ended")
        print(f"Beside four limes: p95 {1e3 * busy:.0f} ms, {busy / idle:.1f}× the idle median, {1e3 * idle:.0f} ms")

        for task in load:
            task.cancel()
        began = time.perf_counter()
        while await asyncio.to_thread(self.server.cpu_percent, 0.1) > 15:
            pass
        print(f"After they hang up, the CPU is idle within {time.perf_counter() - began:.1f} s")

    async def overload(self) -> None:
        """Each kind of request alone, and then nine predictions to one lrp with a lime for every hundred."""
        for kind in self.kinds:
            await self._flood(kind, _MIX if kind == "mix" else [kind] * 8)

    async def _flood(self, name: str, kinds: list[str]) -> None:
        """Ten times what the service answers of these kinds, for a minute."""

        def send(kind: str, text: str) -> Any:
            return (
                self.post("predict", texts=[text])
                if kind == "predict"
                else self.post("explain", text=text, method=kind)
            )

        began = time.perf_counter()
        await asyncio.gather(*map(send, kinds, self.texts))
        rate = 10 * len(kinds) / (time.perf_counter() - began)
        await asyncio.sleep(_SECONDS_TO_SETTLE)
        level = peak = self.own_memory()

        sent, began = [], time.perf_counter()
        for turn in range(int(_FLOOD_SECONDS * rate)):
            await asyncio.sleep(max(0, began + turn / rate - time.perf_counter()))
            sent.append(asyncio.ensure_future(send(random.choice(kinds), random.choice(self.texts))))
            peak = max(peak, self.own_memory())
        replies = await asyncio.gather(*sent)
        await asyncio.sleep(_SECONDS_TO_SETTLE)

        refusals = [spent for status, spent in replies if status == 429]
        print(
            f"{name}: {rate:.1f} requests a second, {dict(Counter(status for status, _ in replies))}; "
            f"refusals p99 {1e3 * np.quantile(refusals, 0.99):.0f} ms, the slowest {1e3 * max(refusals):.0f} ms; "
            f"own memory {level:.2f}, {peak:.2f} and then {self.own_memory():.2f} GB",
            flush=True,
        )


async def main() -> None:
    parts = ["cost", "sharing", "priority", "overload"]
    parser = corpus.arguments(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--kinds", nargs="+", choices=_KINDS, default=_KINDS, help="of the requests in an overload")
    args = parser.parse_args()
    texts = [sentence.text for sentence in corpus.of_length(corpus.read(args.data), 15, 19)]
    model = whyword.load()  # It also builds the bundle that the service starts from.
    random.seed(0)
    gc.disable()  # Our own pauses would count as the service's.
    with serving() as (url, server):
        async with aiohttp.ClientSession(url, connector=aiohttp.TCPConnector(limit=0)) as http:
            bench = Bench(http, server, model, texts, args.kinds)
            await bench.post("explain", text="Warm up", method="lime")
            await asyncio.sleep(2)
            print(f"Resident: {bench.resident():.2f} GB")
            for part in args.parts:
                await getattr(bench, part)()
            print(f"Resident at the end: {bench.resident():.2f} GB")


if __name__ == "__main__":
    asyncio.run(main())
