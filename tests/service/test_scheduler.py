"""The scheduler and the core, on a tiny real model and a driven clock. Time passes only in the model's calls."""

import asyncio
import itertools
import threading
from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

import whyword
from tests.service.driven import DrivenClock
from tests.serving import HANG_SECONDS
from whyword.backends.calls import count_tokens
from whyword.backends.pace import RECENT_SECONDS, Pace
from whyword.schema import BatchRequest, ExplainRequest, Explanation, Failure, Predictions, PredictRequest
from whyword.tasks import cost
from whyword_service.admission import Claim, shortfall
from whyword_service.batches import explain_batch, explain_stream
from whyword_service.clock import Clock
from whyword_service.core import Core
from whyword_service.reply_cache import to_json
from whyword_service.settings import ServiceSettings
from whyword_service.turns import Turns

TEXT = "the plot is dull but a warm funny cast and great music"
PACE = 1e-4
FUNCTION = "python:tests.service.user_code:count_good"


class MadeCall(NamedTuple):
    graph: str
    rows: list


class DrivenCore:
    """A core whose model makes a call only at a `step`, which takes PACE seconds a token."""

    def __init__(self, source, **settings):
        self.clock = DrivenClock()
        self.core = Core(ServiceSettings(models=[str(source)], device="cpu", **settings), self.clock)
        self.calls = []
        self.fault = None
        self.backend = self.core.catalogue.classifier(PredictRequest(texts=[])).backend
        self.backend.seconds_per_token = self.backend.idle_seconds_per_token = lambda: PACE * 1.2
        self._real_call = self.backend.call
        self.backend.call = self._held_call
        self._steps = threading.Semaphore(0)
        self._step_count = 0

    def _held_call(self, graph, rows, *arguments):
        self.calls.append(MadeCall(graph, rows))
        self._steps.acquire()
        if self.fault:
            raise self.fault
        return self._real_call(graph, rows, *arguments)

    def explain(self, **options):
        return self._ask(ExplainRequest(**{"text": TEXT, "method": "lime"} | options), Explanation)

    def predict(self, text, **options):
        return self._ask(PredictRequest(texts=[text], **options), Predictions)

    def _ask(self, request, reply_type):
        async def answer():
            return reply_type.model_validate_json(await self.core.answer(request, to_json))

        return asyncio.ensure_future(answer())

    def metric(self, name, **labels):
        return self.core.metrics.registry.get_sample_value(name, labels)

    async def settle(self):
        """Wait until each request has ended or waits for the model, so that no thread's speed decides anything."""
        quiet_rounds = 0
        while quiet_rounds < 5:  # A reply passes through a few tasks, each in a round of the loop.
            quiet_rounds = quiet_rounds + 1 if self._is_at_rest() else 0
            await asyncio.sleep(0 if quiet_rounds else 0.0005)

    def _is_at_rest(self):
        scheduler = self.core._scheduler
        with scheduler._changed:
            waiting = {pending.ticket for pending in scheduler._waiting}
            is_calling_if_it_can = self._is_call_held or not waiting
            return waiting == scheduler._tickets and is_calling_if_it_can and self.core._checker.is_empty

    @property
    def _is_call_held(self):
        return len(self.calls) > self._step_count

    async def step(self):
        """Let the call in progress end, if there is one."""
        await self.settle()
        if self._is_call_held:
            self.clock.advance(PACE * count_tokens(self.calls[-1].rows))
            self._step_count += 1
            self._steps.release()
            await self.settle()

    async def finish(self, *requests):
        """Step until all of them have ended. Their replies, or the first error."""
        while not all(request.done() for request in requests):
            await self.step()
        return [request.result() for request in requests]

    async def refusal(self, request):
        """The error of a request that must end without a step of the model."""
        await self.settle()
        return request.exception()

    def close(self):
        self._steps.release()
        self.core.close()


@pytest.fixture
def scenario(checkpoints, monkeypatch):
    """Decorates a coroutine function, and runs it at once with a `DrivenCore`."""
    monkeypatch.setattr(cost, "_slowness", lambda: 1.0)

    def with_settings(source=None, **settings):
        def run(play):
            service = DrivenCore(source or checkpoints(), **settings)
            try:
                asyncio.run(asyncio.wait_for(play(service), HANG_SECONDS))
            finally:
                service.close()

        return run

    return with_settings


both_backends = pytest.mark.parametrize("source", [None, FUNCTION], ids=["engine", "function"])


def test_waiting_predictions_share_the_next_call_ahead_of_long_work_and_then_lrp_does(scenario, model):
    texts = [" ".join(TEXT.split()[:count]) for count in range(1, 11)]

    @scenario()
    async def _(service):
        long = [service.explain(seed=seed) for seed in range(2)]
        for _ in range(4):  # Both then have many rows waiting.
            await service.step()
        earlier_count = len(service.calls)
        quick = [service.predict(text) for text in texts]
        await service.settle()
        traced = [service.explain(method="lrp", text=text) for text in texts[:3]]
        replies = await service.finish(*quick, *traced, *long)

        calls = service.calls[earlier_count:]
        assert [(call.graph, len(call.rows)) for call in calls[:2]] == [("forward", 10), ("lrp", 3)]
        assert [reply.predictions[0] for reply in replies[:10]] == model.predict(texts)
        assert max(count_tokens(call.rows) for call in calls[2:]) <= 96


@both_backends
def test_long_requests_take_turns_so_a_smaller_later_one_ends_first(scenario, source):
    @scenario(source)
    async def _(service):
        large = service.explain(samples=3000)
        for _ in range(3):
            await service.step()
        await service.finish(service.explain(samples=60, seed=1))

        assert not large.done()
        await service.finish(large)


def test_long_work_that_is_short_of_time_goes_ahead_of_predictions(scenario):
    @scenario()
    async def _(service):
        long = service.explain(samples=200, timeout=10)
        await service.step()
        service.clock.advance(9.6 - service.clock.now())
        quick = service.predict("good")

        await service.finish(long)

        assert not quick.done()
        await service.finish(quick)


@pytest.mark.parametrize("method", ["shap", "lime", "shapley", "lrp"])
def test_a_reply_under_load_is_the_librarys(scenario, model, method):
    options = {"text": f"{TEXT} today", "method": method, "samples": 120}

    @scenario()
    async def _(service):
        others = [service.explain(), service.explain(method="lrp"), service.predict("good")]
        *_, reply = await service.finish(*others, service.explain(**options))

        expected = model.explain(**options)
        assert [word.score for word in reply.words] == pytest.approx([w.score for w in expected.words], abs=1e-4)
        assert reply.provenance == expected.provenance


@both_backends
@pytest.mark.parametrize("how", ["cancelled", "late"])
def test_a_stopped_request_makes_no_further_call_and_frees_its_place(scenario, source, how):
    @scenario(source)
    async def _(service):
        request = service.explain(timeout=10)
        await service.settle()
        service.clock.advance(9.99)
        await service.settle()
        assert not request.done()

        if how == "cancelled":
            request.cancel()
        else:
            service.clock.advance(0.02)
        with pytest.raises(whyword.DeadlineExceeded if how == "late" else asyncio.CancelledError):
            await request
        await service.finish(service.predict("good"))
        await service.step()

        assert len(service.calls) == 2
        assert service.metric("whyword_queue_requests") == 0


@both_backends
def test_a_full_queue_refuses_long_work_at_once_and_keeps_room_for_predictions(scenario, source):
    @scenario(source, timeout=60, queue_seconds=2)
    async def _(service):
        flood = [service.explain(seed=seed) for seed in range(20)]
        await service.settle()
        refused = [request.exception() for request in flood if request.done()]
        await service.finish(service.predict("good"), *(request for request in flood if not request.done()))

        assert 10 < len(refused) < 19
        assert all(isinstance(error, whyword.Overloaded) and error.retry_after >= 1 for error in refused)
        await service.finish(service.explain(seed=99))


def test_predictions_get_in_when_long_work_has_used_up_the_margin(scenario):
    @scenario(timeout=60)
    async def _(service):
        long = service.explain()
        await service.settle()
        service.backend.seconds_per_token = lambda: 0.02  # Now it needs its whole minute.
        quick = [service.predict(text) for text in ("good", "bad")]

        assert isinstance(await service.refusal(service.explain(seed=1, samples=100)), whyword.Overloaded)
        assert len(await service.finish(long, *quick)) == 3


@both_backends
def test_what_is_admitted_in_a_flood_meets_its_deadline(scenario, source):
    @scenario(source, timeout=6)
    async def _(service):
        requests = []
        for seed in range(40):
            requests.append(service.explain(seed=seed, samples=[300, 1500][seed % 2]))
            requests.append(service.predict(f"{TEXT} {seed}"))
            while service.clock.now() < 0.05 * seed:
                await service.step()
        outcomes = asyncio.gather(*requests, return_exceptions=True)
        await service.finish(outcomes)

        assert {type(outcome).__name__ for outcome in outcomes.result()} == {"Explanation", "Predictions", "Overloaded"}


def test_what_only_the_machines_load_keeps_out_gets_429_and_not_too_slow(scenario):
    @scenario(timeout=10)
    async def _(service):
        service.backend.seconds_per_token = lambda: 100 * PACE

        assert isinstance(await service.refusal(service.explain()), whyword.Overloaded)
        service.backend.seconds_per_token = service.backend.idle_seconds_per_token
        assert await service.finish(service.explain())


def test_the_pace_of_a_busy_moment_lapses():
    clock = DrivenClock()
    pace = Pace(fewest_tokens=10, now=clock.now)
    for seconds in [1] * 3 + [9] * 5:
        pace.record(seconds, 100)

    clock.advance(RECENT_SECONDS - 1)
    assert (pace.idle, pace.recent) == (0.01, 0.09)
    clock.advance(1)
    assert pace.recent == 0.01


def test_memory_keeps_a_large_request_out_for_now_and_a_larger_one_for_good(scenario):
    @scenario(queue_mb=10)
    async def _(service):
        first = service.explain(method="lrp", text="good " * 3000)
        large = await service.refusal(service.explain(method="lrp", text="bad " * 3000))
        larger = await service.refusal(service.explain(method="lrp", text="bad " * 9000))

        assert (type(large), type(larger)) == (whyword.Overloaded, whyword.TooLarge)
        assert "MB of memory" in larger.message
        await service.finish(first, service.predict("good"))
        assert await service.finish(service.explain(method="lrp", text="bad " * 3000))


def test_arithmetic_counts_in_admission_when_the_model_takes_no_time(scenario):
    @scenario(queue_seconds=3)
    async def _(service):
        service.backend.seconds_per_token = service.backend.idle_seconds_per_token = lambda: 1e-12
        flood = [service.explain(method="shapley", seed=seed) for seed in range(100)]
        await service.settle()

        refused = [request.exception() for request in flood if request.done()]
        for request in flood:
            request.cancel()
        assert 50 < len(refused) < 100
        assert all(isinstance(error, whyword.Overloaded) for error in refused)


def test_a_review_does_not_wait_for_the_reading_of_a_huge_request(scenario):
    review = PredictRequest(texts=["good film " * 400])
    may_end = threading.Event()

    def read_slowly():
        may_end.wait(HANG_SECONDS)
        return review

    @scenario()
    async def _(service):
        huge = asyncio.create_task(service.core.read(read_slowly, size=1_000_000))
        await asyncio.sleep(0)
        try:
            assert await service.core.read(lambda: review, size=4000) == review
            assert not huge.done()
            service.clock.advance(60)
            with pytest.raises(whyword.DeadlineExceeded, match="while the request was read"):
                await huge
        finally:
            may_end.set()


def test_turns_go_in_order_and_pass_over_who_has_left():
    turns = Turns(1)
    first, second, third, fourth = (turns.ask() for _ in range(4))
    second.cancel()
    assert (first.done(), third.done()) == (True, False)

    turns.give_back()

    assert (third.done(), fourth.done()) == (True, False)


def collect(results):
    async def parsed():
        return [
            (Failure if data.startswith(b'{"error"') else Explanation).model_validate_json(data)
            async for data in results
        ]

    return asyncio.ensure_future(parsed())


def test_a_batch_larger_than_the_queue_waits_for_its_own_items(scenario):
    @scenario(max_requests=2)
    async def _(service):
        items = [ExplainRequest(text=f"good {index}") for index in range(9)]

        [results] = await service.finish(collect(explain_batch(service.core, BatchRequest(items=items), to_json)))

        assert [result.text for result in results] == [item.text for item in items]


@pytest.mark.parametrize(("run", "last_type"), [(explain_batch, Failure), (explain_stream, Explanation)])
def test_a_batchs_items_share_one_deadline_and_a_streams_each_have_their_own(scenario, run, last_type):
    @scenario(max_requests=1, timeout=60)
    async def _(service):
        items = [ExplainRequest(text=f"good {index}", method="lrp") for index in range(3)]
        batch = collect(run(service.core, BatchRequest(items=items), to_json))

        for call_count in (1, 2, 3):
            while len(service.calls) < call_count:
                await service.settle()
            service.clock.advance(25)
            await service.step()

        assert [type(result) for result in await batch] == [Explanation, Explanation, last_type]


def test_identical_requests_come_from_a_bounded_cache(scenario):
    @scenario(reply_cache_mb=1)
    async def _(service):
        first = await service.finish(service.explain(samples=50))
        call_count = len(service.calls)

        assert await service.finish(service.explain(samples=50, timeout=9)) == first
        assert len(service.calls) == call_count
        assert await service.finish(service.explain(samples=50, seed=1)) != first
        for index in range(20):
            await service.finish(service.explain(method="lrp", text=f"{index} {'good ' * 500}"))
        await service.finish(service.explain(samples=50))
        assert service.metric("whyword_cache_lookups_total", result="hit") == 1


@pytest.mark.parametrize(("fault", "error_type"), [(KeyError(), KeyError), (SystemExit(), whyword.ModelFailed)])
def test_a_failing_call_fails_its_requests_and_not_the_scheduler(scenario, fault, error_type):
    @scenario()
    async def _(service):
        service.fault = fault
        with pytest.raises(error_type):
            await service.finish(service.predict("good"))
        service.fault = None

        [reply] = await service.finish(service.predict("good"))
        assert reply.predictions


def test_a_wrapped_function_never_gets_two_requests_texts_in_one_call(scenario):
    @scenario(FUNCTION)
    async def _(service):
        await service.finish(*(service.predict(f"good {number}") for number in range(5)))

        assert [len(call.rows) for call in service.calls] == [1] * 5


def test_the_real_clock_times_out_and_calls_back_no_sooner_than_asked():
    clock = Clock()

    async def play():
        began = clock.now()
        called = asyncio.get_running_loop().create_future()
        clock.call_at(began + 0.1, lambda: called.set_result(clock.now()))
        with pytest.raises(TimeoutError):
            async with clock.timeout_at(began + 0.05):
                await asyncio.sleep(HANG_SECONDS)

        assert clock.now() - began > 0.049
        assert await asyncio.wait_for(called, HANG_SECONDS) - began > 0.099

    asyncio.run(play())


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 30)), min_size=1, max_size=5))
def test_no_order_of_long_claims_is_less_late_than_the_shortfall(pairs):
    claims = [Claim(work, time_left, is_urgent=False) for work, time_left in pairs]

    def lateness(order):
        ends = itertools.accumulate(claim.work for claim in order)
        return max(end - claim.time_left for end, claim in zip(ends, order, strict=True))

    assert shortfall(claims, 1) == min(map(lateness, itertools.permutations(claims)))


def test_a_short_text_does_not_wait_for_the_call_of_a_very_long_one(checkpoints):
    settings = ServiceSettings(models=[str(checkpoints("modernbert", window=2000))], device="cpu")
    core = Core(settings, DrivenClock())
    backend = core.catalogue.classifier(PredictRequest(texts=[])).backend
    real_call = backend.call
    long_call_began = threading.Event()
    long_call_may_end = threading.Event()

    def call(graph, rows, *arguments):
        if rows[0].size > 512:
            long_call_began.set()
            long_call_may_end.wait(HANG_SECONDS)
        return real_call(graph, rows, *arguments)

    async def play():
        long = asyncio.ensure_future(core.answer(PredictRequest(texts=["good film " * 400]), to_json))
        assert await asyncio.to_thread(long_call_began.wait, HANG_SECONDS)
        await core.answer(PredictRequest(texts=["good film"]), to_json)
        assert not long.done()
        long_call_may_end.set()
        assert len(Predictions.model_validate_json(await long).predictions) == 1

    backend.call = call
    try:
        asyncio.run(asyncio.wait_for(play(), HANG_SECONDS / 2))
    finally:
        long_call_may_end.set()
        core.close()


STUBBORN = "good a good b good c good d good e good f"
"""Its counterfactual is found at once. To show that no smaller one exists then takes over a thousand rows."""


def test_a_search_that_its_deadline_ends_answers_with_what_it_found_and_is_not_cached(scenario):
    options = {"text": STUBBORN, "method": "auto", "counterfactual": True}

    @scenario(FUNCTION)
    async def _(service):
        hurried = service.explain(**options, timeout=10)
        for _ in range(15):
            await service.step()
        service.clock.advance(9.5 - service.clock.now())  # The call in progress does not end.
        cut_short = await hurried
        (whole,) = await service.finish(service.explain(**options))
        call_count = len(service.calls)
        (again,) = await service.finish(service.explain(**options))

        assert cut_short.counterfactual.text == whole.counterfactual.text == "a b c d e f"
        assert [warning.code for warning in cut_short.warnings] == ["counterfactual_stopped"]
        assert (whole.warnings, again, len(service.calls)) == ([], whole, call_count)


def test_searches_past_their_estimates_make_no_other_request_late(scenario):
    @scenario(FUNCTION)
    async def _(service):
        options = {"text": STUBBORN, "method": "auto", "counterfactual": True, "timeout": 5}
        searches = [service.explain(**options, seed=seed) for seed in range(5)]
        while service.clock.now() < 2.5:
            await service.step()
        other = service.explain(samples=850, timeout=2.6)

        assert (await service.finish(other))[0].method == "lime"
        assert {reply.counterfactual.text for reply in await service.finish(*searches)} == {"a b c d e f"}
