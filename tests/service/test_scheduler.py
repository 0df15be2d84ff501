"""The scheduler and the core, on a tiny real model whose calls are recorded and made to take time."""

import asyncio
import itertools
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

import whyword
from whyword.backends.pace import RECENT_SECONDS, Pace
from whyword.schema import BatchRequest, ExplainRequest, Explanation, Predictions, PredictRequest
from whyword_service.admission import Claim, shortfall
from whyword_service.core import Core
from whyword_service.guard import to_json
from whyword_service.settings import ServiceSettings
from whyword_service.turns import Turns

TEXT = "the plot is dull but a warm funny cast and great music"
PACE = 1e-4


class Slowed:
    """A core whose model takes PACE seconds a token, and waits while `open` is clear."""

    def __init__(self, folder, **settings):
        self.core = Core(ServiceSettings(models=[str(folder)], device="cpu", **settings))
        self.calls, self.open = [], threading.Event()
        self.open.set()
        engine = self.core._catalogue.classifier(PredictRequest(texts=[])).backend
        engine.seconds_per_token = engine.idle_seconds_per_token = lambda: PACE * 1.2
        for name in ("logits", "traces"):
            setattr(engine, name, self._slowed(name, getattr(engine, name)))

    def _slowed(self, name, run):
        def call(rows, *labels):
            self.calls.append((name, rows))
            self.open.wait()
            time.sleep(PACE * sum(len(row.ids) for row in rows))
            return run(rows, *labels)

        return call

    def lime(self, **options):
        return self._ask(ExplainRequest(**{"text": TEXT, "method": "lime"} | options), Explanation)

    def predict(self, text):
        return self._ask(PredictRequest(texts=[text]), Predictions)

    def _ask(self, request, reply):
        async def answer():
            return reply.model_validate_json(await self.core.answer(request, to_json))

        return asyncio.ensure_future(answer())

    def metric(self, name, **labels):
        return self.core.metrics.registry.get_sample_value(name, labels)

    async def waiting(self, orders):
        while len(self.core._scheduler._orders) < orders or not self.calls:
            await asyncio.sleep(0.005)


@pytest.fixture
def scenario(checkpoints):
    """Decorates a coroutine function, and runs it at once with a `Slowed`."""

    def with_settings(**settings):
        def run(play):
            slowed = Slowed(checkpoints(), **settings)
            try:
                asyncio.run(asyncio.wait_for(play(slowed), 60))
            finally:
                slowed.open.set()
                slowed.core.close()

        return run

    return with_settings


def test_waiting_predictions_share_the_next_call_ahead_of_long_work_and_then_lrp_does(scenario, model):
    texts = [" ".join(TEXT.split()[:count]) for count in range(1, 11)]

    @scenario()
    async def _(s):
        s.open.clear()
        long = [s.lime(seed=seed) for seed in range(2)]
        await s.waiting(2)
        quick = [s.predict(text) for text in texts]
        await s.waiting(12)
        traced = [s.lime(method="lrp", text=text) for text in texts[:3]]
        await s.waiting(15)
        s.open.set()
        replies = await asyncio.gather(*quick, *traced, *long)

        assert [(name, len(rows)) for name, rows in s.calls[1:3]] == [("logits", 10), ("traces", 3)]
        assert [reply.predictions[0] for reply in replies[:10]] == model.predict(texts)
        assert max(sum(len(row.ids) for row in rows) for _, rows in s.calls[3:]) <= 96


def test_long_requests_take_turns_so_a_smaller_later_one_ends_first(scenario):
    @scenario()
    async def _(s):
        large = s.lime(samples=3000)
        while len(s.calls) < 3:
            await asyncio.sleep(0.005)
        await s.lime(samples=60, seed=1)

        assert not large.done()
        await large


@pytest.mark.parametrize("method", ["shap", "lime", "shapley", "lrp"])
def test_a_reply_under_load_is_the_librarys(scenario, model, method):
    options = {"text": f"{TEXT} today", "method": method, "samples": 120}

    @scenario()
    async def _(s):
        *_, reply = await asyncio.gather(s.lime(), s.lime(method="lrp"), s.predict("good"), s.lime(**options))

        expected = model.explain(**options)
        assert [word.score for word in reply.words] == pytest.approx([w.score for w in expected.words], abs=1e-4)
        assert reply.provenance == expected.provenance


@pytest.mark.parametrize("how", ["cancelled", "late"])
def test_a_stopped_request_makes_no_further_call_and_frees_its_place(scenario, how):
    @scenario()
    async def _(s):
        s.open.clear()
        request = s.lime(timeout=1.5 if how == "late" else None)
        await s.waiting(1)
        if how == "cancelled":
            request.cancel()
        with pytest.raises(whyword.DeadlineExceeded if how == "late" else asyncio.CancelledError):
            await request
        await asyncio.sleep(0.05)
        s.open.set()
        await s.predict("good")

        assert len(s.calls) == 2
        await asyncio.sleep(0.05)
        assert s.metric("whyword_queue_requests") == 0


def test_a_full_queue_refuses_long_work_at_once_and_keeps_room_for_predictions(scenario):
    @scenario(timeout=60, queue_seconds=2)
    async def _(s):
        s.open.clear()
        flood = [s.lime(seed=seed) for seed in range(20)]
        await asyncio.sleep(0.2)
        refused = [request.exception() for request in flood if request.done()]
        quick = s.predict("good")
        s.open.set()
        await asyncio.gather(quick, *(request for request in flood if not request.done()))

        assert 10 < len(refused) < 19
        assert all(isinstance(error, whyword.Overloaded) and error.retry_after >= 1 for error in refused)
        await s.lime(seed=99)


def test_predictions_get_in_when_long_work_has_used_up_the_margin(scenario):
    @scenario(timeout=60)
    async def _(s):
        s.open.clear()
        long = s.lime()
        await s.waiting(1)
        s.core._catalogue.classifier(PredictRequest(texts=[])).backend.seconds_per_token = lambda: (
            0.02
        )  # Now it needs its whole minute.
        quick = [s.predict(text) for text in ("good", "bad")]
        await s.waiting(3)
        with pytest.raises(whyword.Overloaded):
            await s.lime(seed=1, samples=100)
        s.open.set()

        assert len(await asyncio.gather(long, *quick)) == 3


def test_what_is_admitted_in_a_flood_meets_its_deadline(scenario):
    @scenario(timeout=6)
    async def _(s):
        requests = []
        for seed in range(40):
            requests += [s.lime(seed=seed, samples=[300, 1500][seed % 2]), s.predict(f"{TEXT} {seed}")]
            await asyncio.sleep(0.05)
        outcomes = {type(outcome).__name__ for outcome in await asyncio.gather(*requests, return_exceptions=True)}

        assert outcomes == {"Explanation", "Predictions", "Overloaded"}


def test_what_only_the_machines_load_keeps_out_gets_429_and_not_too_slow(scenario):
    @scenario(timeout=10)
    async def _(s):
        engine = s.core._catalogue.classifier(PredictRequest(texts=[])).backend
        engine.seconds_per_token = lambda: 100 * PACE

        with pytest.raises(whyword.Overloaded):
            await s.lime()
        engine.seconds_per_token = engine.idle_seconds_per_token
        assert await s.lime()


def test_the_pace_of_a_busy_moment_lapses(monkeypatch):
    pace = Pace(fewest_tokens=10)
    for seconds in [1] * 3 + [9] * 5:
        pace.record(seconds, 100)
    assert (pace.idle, pace.recent) == (0.01, 0.09)

    later = time.monotonic() + RECENT_SECONDS
    monkeypatch.setattr(time, "monotonic", lambda: later)

    assert pace.recent == 0.01


def test_memory_keeps_a_large_request_out_for_now_and_a_larger_one_for_good(scenario):
    @scenario(queue_mb=10)
    async def _(s):
        s.open.clear()
        first = s.lime(method="lrp", text="good " * 3000)
        await s.waiting(1)
        with pytest.raises(whyword.Overloaded):
            await s.lime(method="lrp", text="bad " * 3000)
        with pytest.raises(whyword.TooLarge, match="MB of memory"):
            await s.lime(method="lrp", text="bad " * 9000)
        small = s.predict("good")
        s.open.set()

        await asyncio.gather(first, small)
        assert await s.lime(method="lrp", text="bad " * 3000)


def test_arithmetic_counts_in_admission_when_the_model_takes_no_time(scenario):
    @scenario(queue_seconds=3)
    async def _(s):
        engine = s.core._catalogue.classifier(PredictRequest(texts=[])).backend
        engine.seconds_per_token = engine.idle_seconds_per_token = lambda: 1e-12
        s.open.clear()
        flood = [s.lime(method="shapley", seed=seed) for seed in range(100)]
        await asyncio.sleep(0.2)

        refused = [request.exception() for request in flood if request.done()]
        for request in flood:
            request.cancel()
        assert 50 < len(refused) < 100
        assert all(isinstance(error, whyword.Overloaded) for error in refused)


def test_turns_go_in_order_and_pass_over_who_has_left():
    turns = Turns(1)
    first, second, third, fourth = (turns.ask() for _ in range(4))
    second.cancel()
    assert (first.done(), third.done()) == (True, False)

    turns.give_back()

    assert (third.done(), fourth.done()) == (True, False)


def test_a_batch_larger_than_the_queue_waits_for_its_own_items(scenario):
    @scenario(max_requests=2)
    async def _(s):
        items = [ExplainRequest(text=f"good {index}") for index in range(9)]

        results = [result async for result in s.core.explain_batch(BatchRequest(items=items), to_json)]

        assert [Explanation.model_validate_json(result).text for result in results] == [item.text for item in items]


def test_identical_requests_come_from_a_bounded_cache(scenario):
    @scenario(reply_cache_mb=1)
    async def _(s):
        first, calls = await s.lime(samples=50), len(s.calls)

        assert (await s.lime(samples=50, timeout=9), len(s.calls)) == (first, calls)
        assert await s.lime(samples=50, seed=1) != first
        for index in range(20):
            await s.lime(method="lrp", text=f"{index} {'good ' * 500}")
        await s.lime(samples=50)
        assert s.metric("whyword_cache_lookups_total", result="hit") == 1


def test_a_failing_call_fails_its_requests_and_not_the_scheduler(scenario):
    @scenario()
    async def _(s):
        s.open = None
        with pytest.raises(AttributeError):
            await s.predict("good")
        s.open = threading.Event()
        s.open.set()

        assert (await s.predict("good")).predictions


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 30)), min_size=1, max_size=5))
def test_no_order_of_long_claims_is_less_late_than_the_shortfall(claims):
    def lateness(order):
        return max(end - due for end, (_, due) in zip(itertools.accumulate(w for w, _ in order), order, strict=True))

    best = min(map(lateness, itertools.permutations(claims)))

    assert shortfall([Claim(work, due, urgent=False) for work, due in claims], 1) == best
