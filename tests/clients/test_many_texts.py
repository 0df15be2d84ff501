"""`predict` and `predict_many` on more than one request holds, against a service with small limits."""

import asyncio
import itertools
import json
import random
import time

import pytest

import whyword
from tests.clients.test_client import assert_same
from tests.serving import serve
from whyword.data.splitting import PredictQueue, RequestLimits, predict_options
from whyword.schema import Prediction, Predictions
from whyword.tasks.checks import require_words
from whyword_client import AsyncClient, Client, retries
from whyword_client.predicting import next_results
from whyword_service.limits import within_limits
from whyword_service.settings import ServiceSettings

LIMITS = {"max_batch_items": 20, "max_body_bytes": 40_000, "max_text_chars": 30_000, "queue_mb": 1}
WORDS = ["good", "bad", "dull", "warm", "funny", "plot"]


def distinct(count, ending=""):
    words = itertools.product(WORDS, repeat=4)
    return [" ".join(each) + ending for each in itertools.islice(words, count)]


@pytest.fixture(scope="module")
def server(checkpoints):
    with serve(checkpoints(), driven=True, reply_cache_mb=0, **LIMITS) as running:
        yield running


@pytest.fixture(params=["url", "grpc_url"], ids=["http", "grpc"])
def url(server, request):
    return getattr(server, request.param)


@pytest.mark.parametrize(
    ("texts", "options", "refusal"),
    [
        ([*distinct(300), ["good", "bad"]], {}, "301 items is over the limit"),
        (distinct(12, " " + "这" * 1500), {}, "40,000"),
        (distinct(12, "\x01\n\x02" * 2500), {}, "40,000"),
        (distinct(10, " a" * 1500), {}, "memory"),
        (distinct(20, " a" * 100), {"timeout": 0.01}, "the deadline is 0.01 s"),
    ],
    ids=["items", "chinese", "escapes", "memory", "deadline"],
)
def test_what_one_request_cannot_hold_gets_the_librarys_predictions(url, model, texts, options, refusal):
    with Client(url, **options) as client:
        with pytest.raises(whyword.InvalidInput, match=refusal):
            as_one_request(url, texts, options)

        assert_same(client.predict(texts), model.predict(texts))


def as_one_request(url, texts, options):
    async def send():
        async with AsyncClient(url, **options) as client:
            await client._send_texts(whyword.schema.PredictRequest(texts=texts))

    asyncio.run(send())


def test_a_client_is_refused_once_and_then_sends_full_requests(server):
    def counts():
        return [server.metric("whyword_requests_total", status=status) for status in ("413", "200")]

    refused, answered = counts()

    with Client(server.url) as client:
        client.predict(distinct(100))
        client.predict(distinct(100))

    assert counts() == [refused + 1, answered + 10]


@pytest.mark.parametrize(
    ("wrong", "field", "code"),
    [
        (" ", "texts[45]", "blank_text"),
        ("\u200b", "texts[45]", "blank_text"),
        (["good", "\u200b"], "texts[45][1]", "blank_text"),
        (None, "texts[45]", "invalid_input"),
        ("a" * 30_001, "texts[45]", "too_large"),
        ("这" * 20_000, "texts[45]", "too_large"),
        ("a" * 3_000_000, "texts[45]", "too_large"),
    ],
    ids=["blank", "invisible", "pair", "null", "characters", "bytes", "past-grpcs-own-limit"],
)
def test_a_wrong_text_is_named_by_its_place_and_can_fail_alone(url, model, wrong, field, code):
    right = distinct(50)
    texts = [*right[:45], wrong, *right[45:]]

    with Client(url) as client:
        with pytest.raises(whyword.InvalidInput) as caught:
            client.predict(texts)
        results = list(client.predict_many(texts))

    assert (caught.value.field, caught.value.code) == (field, code)
    assert results.pop(45) == whyword.Failure.of(caught.value)
    assert_same(results, model.predict(right))


def test_a_blank_text_at_the_end_is_refused_before_any_work(server):
    answered = server.metric("whyword_requests_total", status="200")

    with Client(server.url) as client, pytest.raises(whyword.InvalidInput, match=r"^texts\[300\]: the text is blank"):
        client.predict([*distinct(300), ""])

    assert server.metric("whyword_requests_total", status="200") == answered


def test_blank_lines_cost_no_requests(server):
    refusals = server.metric("whyword_refusals_total", code="blank_text")

    with Client(server.url) as client:
        results = list(client.predict_many(["good\n", "\n"] * 20))

    assert [isinstance(result, whyword.Failure) for result in results] == [False, True] * 20
    assert server.metric("whyword_refusals_total", code="blank_text") == refusals


def test_predict_many_is_the_same_in_the_library_and_in_both_clients(url, model):
    texts = [*distinct(30), "", 7, ("good", " "), ("good", "bad")] * 2

    async def from_a_stream():
        async def stream():
            for text in texts:
                yield text

        async with AsyncClient(url) as client:
            return [result async for result in client.predict_many(stream())]

    expected = list(model.predict_many(texts))

    failed = [index for index, result in enumerate(expected) if isinstance(result, whyword.Failure)]
    assert failed == [30, 31, 32, 64, 65, 66]
    assert_same(Client(url).predict_many(texts), expected)
    assert_same(asyncio.run(from_a_stream()), expected)


def test_predict_many_reads_only_one_request_ahead(server, model):
    for host in (model, Client(server.url)):
        numbers = itertools.count()

        next(host.predict_many(f"good {number}" for number in numbers))

        assert next(numbers) == 256


def test_a_fault_that_is_no_texts_own_is_raised(heads_server):
    with Client(heads_server.url) as client:
        with pytest.raises(whyword.ModelNotFound):
            list(client.predict_many(["good", "bad"], model="other"))
        with pytest.raises(whyword.InvalidInput, match="no classification head"):
            list(client.predict_many(["good", "bad"], model=client.models()[0].name))


def test_a_text_that_the_model_refuses_without_naming_it_fails_alone():
    model = whyword.wrap(lambda texts: [[0.2, 0.8]] * len(texts), labels=["no", "yes"])

    results = list(model.predict_many(["a", "b", ["c", "d"], "e"]))

    assert [type(result) for result in results] == [Prediction, Prediction, whyword.Failure, Prediction]
    assert results[2].error.message.startswith("texts[2]: text_pair: ")


def test_a_calls_own_timeout_is_for_all_its_requests(server, monkeypatch):
    send = AsyncClient._send_texts

    async def slow_send(self, request):
        await asyncio.sleep(0.2)
        return await send(self, request)

    monkeypatch.setattr(AsyncClient, "_send_texts", slow_send)
    began = time.monotonic()

    with pytest.raises(whyword.DeadlineExceeded, match=r"the deadline of 0\.3 s passed"):
        Client(server.url).predict(distinct(1000), timeout=0.3)

    assert time.monotonic() - began < 50 * 0.2


class RandomService:
    """The service's own checks, and random limits of every other kind. A text's label is the text itself."""

    def __init__(self, draw):
        self.draw = draw
        self.settings = ServiceSettings(max_batch_items=draw.choice([1, 3, 50, 999]), max_text_chars=60)
        self.most_bytes = draw.choice([150, 1000, 10**6])
        self.most_work = draw.choice([40, 500, 10**6])
        self.room_in_queue = draw.choice([200, 10**6])
        self.requests = 0
        self.answered = []

    def check(self, request):
        if len(json.dumps(request.texts)) > self.most_bytes:
            raise whyword.TooLarge("the body is over the limit")
        within_limits(request, self.settings)
        for index, text in enumerate(request.texts):
            require_words(text, f"texts[{index}]")
        if any("!" in text for text in request.texts):
            raise whyword.InvalidInput("the model cannot read this")
        if sum(map(len, request.texts)) > self.most_work:
            raise whyword.InvalidInput("too much", code="too_slow", field="timeout")

    def accepts(self, text):
        try:
            self.check(whyword.schema.PredictRequest(texts=[text]))
        except whyword.InvalidInput:
            return False
        return True

    async def send(self, request):
        self.requests += 1
        self.check(request)
        if sum(map(len, request.texts)) > self.room_in_queue or self.draw.random() < 0.05:
            raise whyword.Overloaded("full")
        if len(request.texts) > 1 and self.draw.random() < 0.02:
            raise whyword.DeadlineExceeded("late", field="timeout")
        self.answered += request.texts
        return Predictions(predictions=[Prediction(label=text, probabilities={}) for text in request.texts])


@pytest.mark.parametrize("seed", range(60))
def test_under_any_limits_a_text_gets_what_it_would_get_alone_and_runs_once(seed, monkeypatch):
    monkeypatch.setattr(retries, "pause", lambda *_: asyncio.sleep(0))
    draw = random.Random(seed)
    service = RandomService(draw)
    lengths = [draw.choice([0, 1, 5, 5, 20, 70]) for _ in range(draw.choice([1, 10, 600]))]
    texts = ["".join(draw.choices('a \n"这👍\x01!', [90, 9, 9, 9, 9, 9, 9, 1], k=length)) for length in lengths]

    async def predict_many():
        options = predict_options(long_text=None, model=None, timeout=None)
        queue, remaining, results = PredictQueue(options, RequestLimits(), fail_alone=True), iter(texts), []
        while queue.fill(remaining):
            results += await next_results(queue, service.send, retries=12)
        return results

    results = asyncio.run(predict_many())

    for index, (text, result) in enumerate(zip(texts, results, strict=True)):
        if service.accepts(text):
            assert result.label == text
        else:
            assert result.error.message.startswith(f"texts[{index}]: ")
    assert service.answered == list(filter(service.accepts, texts))
    assert service.requests <= 2 * len(texts) + 20
