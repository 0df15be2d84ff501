"""HTTP and gRPC users of a running service. Run `locust --config loadtests/locust.conf` in the checkout."""

import itertools
import logging
import random
import ssl
import sys
import time
from argparse import ArgumentParser
from typing import Any, NoReturn

import grpc
import httpx
from grpc.experimental import gevent as grpc_gevent
from locust import User, events, task
from locust.env import Environment
from locust.runners import WorkerRunner
from locust.stats import RequestStats
from pydantic import BaseModel, ValidationError

import whyword
from loadtests import traffic
from loadtests.figures import table_row
from whyword.rpc import convert, messages, status
from whyword.schema import Failure, ModelList
from whyword.schema.verbs import EXPLAIN, MODELS, PREDICT, Verb
from whyword_client import DEFAULT_URL
from whyword_client.address import Address, resolve
from whyword_client.grpc_transport import open_channel

grpc_gevent.init_gevent()  # Or a gRPC call blocks every user, and its time is added to their latencies.
logging.getLogger("httpx").setLevel(logging.WARNING)

PATIENCE = 70
"""Seconds: the service's default deadline, and time for it to say so."""
DEFAULT_GRPC_PORT = 50051
PERCENTILES = (0.5, 0.95, 0.99)

_seeds = itertools.count()
_methods: list[str] = []
"""Those of the mix that the users may ask for. `prepare` fills it."""


class Refused(Exception):
    """Its message is short and the same each time, so that locust counts such failures together."""


class Person(User):
    """Asks, waits for the answer and pauses. Nothing is retried, so a refusal is a failure."""

    abstract = True
    protocol: str

    def on_start(self) -> None:
        self.options: Any = self.environment.parsed_options
        self.requests = traffic.requests(next(_seeds), _methods)
        self.connect()

    def wait_time(self) -> float:
        return random.uniform(0, 2 * self.options.think)

    @task
    def ask(self) -> None:
        method, request = next(self.requests)
        verb = PREDICT if method == "predict" else EXPLAIN
        size = 0
        failure = None
        began = time.perf_counter()
        try:
            size = len(self.send(verb, request))
        except Refused as error:
            failure = error
        self.environment.events.request.fire(
            request_type=self.protocol,
            name=method,
            response_time=round((time.perf_counter() - began) * 1000),
            response_length=size,
            exception=failure,
        )

    def connect(self) -> None:
        """Open this user's own connection."""
        raise NotImplementedError

    def send(self, verb: Verb[Any], request: BaseModel) -> bytes:
        """The reply, unread. It raises `Refused` for any failure."""
        raise NotImplementedError


class HttpPerson(Person):
    protocol = "HTTP"

    def connect(self) -> None:
        self.http = _open_http(resolve(self.options.host, None, None))

    def send(self, verb: Verb[Any], request: BaseModel) -> bytes:
        return _fetch(self.http, verb, request)

    def on_stop(self) -> None:
        self.http.close()


class GrpcPerson(Person):
    protocol = "gRPC"

    def connect(self) -> None:
        self.address = _grpc_address(self.options)
        self.channel = open_channel(self.address)

    def send(self, verb: Verb[Any], request: BaseModel) -> bytes:
        call = self.channel.unary_unary(f"/{messages.SERVICE}/{verb.rpc}")
        metadata = tuple(self.address.headers.items())
        try:
            return bytes(call(convert.encode(request), timeout=PATIENCE, metadata=metadata))
        except grpc.RpcError as error:
            trailers = dict(error.trailing_metadata())
            raise Refused(trailers.get(status.CODE_TRAILER, error.code().name)) from None

    def on_stop(self) -> None:
        self.channel.close()


@events.init_command_line_parser.add_listener  # type: ignore[untyped-decorator]
def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--grpc-url", default="", help="the gRPC address (default: the host of --host, port 50051)")
    parser.add_argument("--think", type=float, default=1.0, help="a user's mean pause in seconds (default: 1)")
    parser.add_argument("--methods", default=",".join(traffic.METHODS), help="a part of the mix, such as lrp,lime")
    parser.set_defaults(host=DEFAULT_URL, web_host="127.0.0.1")


@events.init.add_listener  # type: ignore[untyped-decorator]
def prepare(environment: Environment, **_: Any) -> None:
    """Learn the model's methods, or stop with one line if the service is not there."""
    options: Any = environment.parsed_options
    try:
        with _open_http(resolve(options.host, None, None)) as http:
            models = ModelList.model_validate_json(_fetch(http, MODELS, None)).models
        _grpc_address(options)  # A wrong --grpc-url is refused now, and not by each user.
    except (whyword.Error, Refused, ValidationError) as error:
        cause = "it is no whyword service" if isinstance(error, ValidationError) else error
        _stop(f"cannot use {options.host}: {cause}. Start `whyword serve`, or give --host")
    wanted = options.methods.split(",")
    served = ["predict", "auto", *models[0].methods]
    _methods[:] = [method for method in wanted if method in served]
    if not _methods or not set(wanted) <= set(traffic.METHODS):
        _stop(f"--methods: choose among {', '.join(served)}")
    if not isinstance(environment.runner, WorkerRunner):
        events.quit.add_listener(lambda **_: print(table(environment.stats)))  # type: ignore[no-untyped-call]


def table(stats: RequestStats) -> str:
    """In Markdown, as the docs have it."""
    order = list(traffic.METHODS)
    entries = sorted(stats.entries.values(), key=lambda entry: (order.index(entry.name), entry.method))
    lines = [
        "| Method | Protocol | Requests | Failed | p50 ms | p95 ms | p99 ms | Requests/s |",
        "|---|---" + "|--:" * 6 + "|",
    ]
    for entry in [*entries, stats.total]:
        names = ("all", "all") if entry is stats.total else (entry.name, entry.method)
        latencies = [f"{entry.get_response_time_percentile(share):,.0f}" for share in PERCENTILES]
        lines.append(table_row(*names, entry.num_requests, entry.num_failures, *latencies, f"{entry.total_rps:.2f}"))
    return "\n".join(lines)


def _stop(message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(2)


def _grpc_address(options: Any) -> Address:
    http_url = httpx.URL(options.host)
    default_url = http_url.copy_with(scheme=http_url.scheme.replace("http", "grpc"), port=DEFAULT_GRPC_PORT, path="/")
    return resolve(options.grpc_url or str(default_url), None, None)


def _open_http(address: Address) -> httpx.Client:
    verify = ssl.create_default_context(cadata=address.ca) if address.ca else True
    return httpx.Client(
        base_url=address.url,
        headers={"content-type": "application/json", **address.headers},
        verify=verify,
        timeout=PATIENCE,
        transport=httpx.HTTPTransport(verify=verify) if address.local else None,  # So no proxy is used.
    )


def _fetch(http: httpx.Client, verb: Verb[Any], request: BaseModel | None) -> bytes:
    try:
        reply = http.post(verb.path, content=request.model_dump_json()) if request else http.get(verb.path)
        if reply.is_success:
            return reply.content
        raise Refused(Failure.model_validate_json(reply.content).error.code)
    except httpx.RequestError as error:
        raise Refused(str(error) or type(error).__name__) from None
    except ValidationError:
        raise Refused(f"status {reply.status_code}") from None
