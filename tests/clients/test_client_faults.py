"""The client against a scripted HTTP server, which fails in ways that the real one cannot be made to."""

import email.utils
import itertools
import json
import socket
import threading
import time
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import whyword
from tests.serving import free_port
from whyword_client import Client, async_client, faults, retries


def fault(status, code, **headers):
    return status, json.dumps({"error": {"code": code, "message": "scripted"}}), headers


OVERLOADED, LATE = fault(429, "overloaded"), fault(504, "deadline_exceeded")
HANG_UP = None, None, None


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(retries, "_FIRST_PAUSE", 0.001)
    monkeypatch.setattr(whyword.Overloaded, "retry_after", 0)


@pytest.fixture
def scripted(model):
    """`scripted(script)` is an address. `script(text, attempt)` gives a reply, or None for the text's explanation."""
    template, servers = model.explain("fin", method="lrp"), []

    def start(script):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                text = json.loads(self.rfile.read(int(self.headers["content-length"])))["text"]
                start.attempts[text] += 1
                explained = 200, template.model_copy(update={"text": text}).model_dump_json(), {}
                status, body, headers = script(text, start.attempts[text]) or explained
                if status:
                    with suppress(ConnectionError):
                        self.send_response(status)
                        for name, value in headers.items():
                            self.send_header(name.replace("_", "-"), value)
                        self.end_headers()
                        self.wfile.write(body.encode())

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 64

        servers.append(Server(("127.0.0.1", 0), Handler))
        threading.Thread(target=servers[-1].serve_forever, args=[0.01]).start()
        return f"http://127.0.0.1:{servers[-1].server_port}"

    start.attempts = Counter()
    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize("reply", [OVERLOADED, fault(503, "unavailable"), (502, "<h1>Bad Gateway</h1>", {}), HANG_UP])
def test_a_passing_fault_is_retried_as_often_as_asked(scripted, reply):
    url = scripted(lambda text, attempt: reply if attempt <= 2 else None)

    assert Client(url, retries=2).explain("a").text == "a"
    with pytest.raises((whyword.Overloaded, whyword.Unavailable)):
        Client(url, retries=1).explain("b")
    assert scripted.attempts == {"a": 3, "b": 2}


def test_a_retry_waits_for_retry_after(scripted):
    times = []

    def script(text, attempt):
        times.append(time.monotonic())
        return fault(429, "overloaded", Retry_After="1") if attempt == 1 else None

    Client(scripted(script)).explain("a")

    assert times[1] - times[0] >= 1


def test_a_retry_after_of_an_hour_is_left_to_the_caller(scripted):
    with pytest.raises(whyword.Overloaded) as caught:
        Client(scripted(lambda *_: fault(429, "overloaded", Retry_After="3600"))).explain("a")

    assert caught.value.retry_after == 3600


def test_retry_after_may_be_a_date_or_nonsense():
    date = email.utils.formatdate(time.time() + 30, usegmt=True)

    assert faults.refusal(429, None, "", date).retry_after == pytest.approx(30, abs=2)
    assert faults.refusal(429, None, "", "soon").retry_after == whyword.Overloaded.retry_after


@pytest.mark.parametrize(
    ("reply", "kind", "code"),
    [
        (fault(413, "too_large", Retry_After="0"), whyword.TooLarge, "too_large"),
        ((413, "<h1>Too large</h1>", {}), whyword.TooLarge, "too_large"),
        (fault(400, "a_later_code"), whyword.InvalidInput, "a_later_code"),
        (LATE, whyword.DeadlineExceeded, "deadline_exceeded"),
        (fault(500, "internal_error"), whyword.Error, "internal_error"),
        ((200, "<h1>Welcome</h1>", {}), whyword.Error, "unexpected_reply"),
        ((400, "<h1>Use HTTPS</h1>", {}), whyword.Error, "unexpected_reply"),
    ],
)
def test_any_other_fault_is_raised_at_once(scripted, reply, kind, code):
    with pytest.raises(whyword.Error) as caught:
        Client(scripted(lambda *_: reply)).explain("a")

    assert (caught.type, caught.value.code, scripted.attempts["a"]) == (kind, code, 1)


@pytest.mark.parametrize("scheme", ["http", "grpc"])
def test_a_missing_service_is_unavailable(scheme):
    with pytest.raises(whyword.Unavailable, match=f"cannot reach {scheme}://127.0.0.1"):
        Client(f"{scheme}://127.0.0.1:{free_port()}", retries=1).models()


@pytest.mark.parametrize("scheme", ["http", "grpc"])
def test_a_silent_service_is_given_up_on_and_no_item_is_blamed(scheme, monkeypatch):
    monkeypatch.setattr(async_client, "_GRACE_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = Client(f"{scheme}://127.0.0.1:{silent.getsockname()[1]}", timeout=0.05)

        with pytest.raises(whyword.DeadlineExceeded, match="no answer"):
            client.explain("a")
        with pytest.raises(whyword.Unavailable, match="no answer"):
            list(client.explain_many(["a"], timeout=0.05))


def test_explain_many_fills_its_window_and_reads_no_further(scripted):
    together, read = threading.Barrier(4, timeout=20), itertools.count()

    def script(text, attempt):
        if int(text) < 4:
            together.wait()
            time.sleep((4 - int(text)) / 50)  # The answers come in reverse.

    results = Client(scripted(script), concurrency=4).explain_many(str(number) for number in read)

    assert [result.text for result in itertools.islice(results, 10)] == [str(number) for number in range(10)]
    assert next(read) == 13


@pytest.mark.parametrize("reply", [OVERLOADED, LATE])
def test_an_item_that_its_neighbours_crowded_out_is_sent_again_alone(scripted, reply):
    running, company = set(), []

    def script(text, attempt):
        if text == "0":
            company.append(len(running))
            return reply if attempt == 1 else None
        running.add(text)
        time.sleep(0.1)
        running.remove(text)
        return None

    results = list(Client(scripted(script), retries=0).explain_many(list("0123")))

    assert [result.text for result in results] == list("0123")
    assert company[1] == 0
    assert scripted.attempts.total() == 5


def test_the_window_shrinks_to_what_the_service_takes(scripted):
    places = threading.Semaphore(2)

    def script(text, attempt):
        if not places.acquire(blocking=False):
            return OVERLOADED
        time.sleep(0.03)
        return places.release()

    results = list(Client(scripted(script), concurrency=8).explain_many(map(str, range(40))))

    assert [result.text for result in results] == [str(number) for number in range(40)]
    assert scripted.attempts.total() < 40 + 20


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (OVERLOADED, whyword.Overloaded),
        (LATE, whyword.Overloaded),
        (HANG_UP, whyword.Unavailable),
        (fault(401, "unauthenticated"), whyword.Unauthenticated),
        (fault(404, "route_not_found"), whyword.Error),
        (fault(500, "internal_error"), whyword.Error),
    ],
)
def test_explain_many_raises_a_lasting_fault_after_the_results_before_it(scripted, reply, kind):
    results = Client(scripted(lambda text, _: reply if text == "c" else None)).explain_many(list("abcd"))

    assert [next(results).text, next(results).text] == ["a", "b"]
    with pytest.raises(whyword.Error) as caught:
        next(results)
    assert caught.type is kind


def test_an_item_that_passes_the_callers_own_timeout_when_alone_fails_as_in_the_library(scripted):
    late, fine = Client(scripted(lambda text, _: LATE if text == "a" else None)).explain_many(list("ab"), timeout=5)

    assert (late.error.code, fine.text) == ("deadline_exceeded", "b")


@pytest.mark.parametrize(
    ("url", "options", "message"),
    [
        ("127.0.0.1:3000", {}, "such as http://"),
        ("http://127.0.0.1:99999", {}, "such as http://"),
        ("http://[::1", {}, "such as http://"),
        ("grpc://127.0.0.1:50051/v1", {}, "no path"),
        ("http://me:secret@127.0.0.1", {}, "api_key"),
        ("http://127.0.0.1", {"api_key": "secret\nline"}, "ASCII"),
        ("http://127.0.0.1", {"ca": __file__}, "not encrypted"),
        ("https://127.0.0.1", {"ca": __file__}, "no certificate"),
        ("grpcs://127.0.0.1", {"ca": "missing.pem"}, "cannot read"),
        ("http://127.0.0.1", {"timeout": 0}, "timeout"),
        ("http://127.0.0.1", {"retries": -1}, "retries"),
        ("http://127.0.0.1", {"concurrency": 0}, "concurrency"),
    ],
)
def test_a_wrong_setting_is_named(url, options, message):
    with pytest.raises(whyword.InvalidInput, match=message) as caught:
        Client(url, **options)

    assert "secret" not in caught.value.message


def test_a_later_services_own_method_is_read(scripted, model):
    reply = model.explain("fin").model_dump(mode="json") | {"method": "future"}
    reply["provenance"]["stopped"] = "early"

    with Client(scripted(lambda *_: (200, json.dumps(reply), {}))) as client:
        result = client.explain("fin")

    assert (result.method, result.provenance.stopped) == ("future", "early")
    assert "future" in result._repr_html_()
