"""Each field of each request at its limit and at a tenth of it: the time, the memory, and whether /livez answers.

It starts `whyword serve` on loopback, and caps its memory at a gigabyte above what it began with. Run it on Linux,
on an idle machine. A small model shows the most, since a large one refuses most of these requests as too slow.
"""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import Any, NamedTuple

import httpx
import psutil

from loadtests.figures import verdict
from loadtests.serving import serving
from loadtests.shapes import SHAPES, RequestShape

MOST_RATIO = 15
"""Of the time at a limit to that at a tenth of it."""
DEADLINE = 60
"""The service's default, in seconds."""
MOST_PROBE_SECONDS = 1
"""For /livez to answer, while the request runs."""

_SECONDS_TO_REFUSE = 1
_SECONDS_BETWEEN_PROBES = 0.02
_MOST_RUNS = 3
_SPARE_BYTES = 2**30


class Outcome(NamedTuple):
    """Of one request, and of the service while it ran."""

    seconds: float
    status: int
    code: str
    """The error's, or empty."""
    slowest_probe: float
    peak_bytes: int

    @property
    def is_a_crash(self) -> bool:
        return self.status == HTTPStatus.INTERNAL_SERVER_ERROR


def send(url: str, server: psutil.Process, route: str, body: dict[str, Any]) -> Outcome:
    """Send one request, and watch /livez and the service's memory until it is answered."""
    content = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()
    slowest_probe = 0.0
    peak_bytes = 0
    with httpx.Client(base_url=url, timeout=2 * DEADLINE, trust_env=False) as http, ThreadPoolExecutor(1) as sender:
        pending_reply = sender.submit(http.post, f"/v1/{route}", content=content)
        while not pending_reply.done():
            probe = http.get("/livez").raise_for_status()
            slowest_probe = max(slowest_probe, probe.elapsed.total_seconds())
            peak_bytes = max(peak_bytes, server.memory_info().rss)
            time.sleep(_SECONDS_BETWEEN_PROBES)
    reply = pending_reply.result()
    code = "" if reply.is_success else reply.json()["error"]["code"]
    return Outcome(reply.elapsed.total_seconds(), reply.status_code, code, slowest_probe, peak_bytes)


def measure(url: str, server: psutil.Process, shape: RequestShape) -> tuple[Outcome, Outcome]:
    """At a tenth of the limit, and at the limit. Each is run three times if the first ratio misses the bar."""
    at_a_tenth = []
    at_the_limit = []
    for _ in range(_MOST_RUNS):
        at_a_tenth.append(send(url, server, shape.route, shape.body(shape.limit // 10)))
        at_the_limit.append(send(url, server, shape.route, shape.body(shape.limit)))
        if at_the_limit[0].seconds <= MOST_RATIO * at_a_tenth[0].seconds:
            break
    return summarise(at_a_tenth), summarise(at_the_limit)


def summarise(runs: Sequence[Outcome]) -> Outcome:
    """The median time, since noise must not decide a ratio. The rest is the worst of any run: once is too often."""
    worst_reply = max(runs, key=lambda run: (run.is_a_crash, run.status))
    return Outcome(
        seconds=statistics.median(run.seconds for run in runs),
        status=worst_reply.status,
        code=worst_reply.code,
        slowest_probe=max(run.slowest_probe for run in runs),
        peak_bytes=max(run.peak_bytes for run in runs),
    )


def report(name: str, tenth: Outcome, whole: Outcome, idle_bytes: int) -> bool:
    """Print one field's line, and say whether it meets every bar."""
    ratio = whole.seconds / tenth.seconds
    slowest_probe = max(tenth.slowest_probe, whole.slowest_probe)
    ends_in_time = max(tenth.seconds, whole.seconds) <= DEADLINE + _SECONDS_TO_REFUSE
    stays_up = slowest_probe <= MOST_PROBE_SECONDS and not tenth.is_a_crash and not whole.is_a_crash
    is_met = ends_in_time and stays_up and ratio <= MOST_RATIO
    print(
        f"{verdict(is_met)} {name:34} {tenth.seconds:6.2f} s {tenth.status} "
        f"{whole.seconds:6.2f} s {whole.status} {ratio:5.1f}×  /livez {slowest_probe:.2f} s  "
        f"+{(whole.peak_bytes - idle_bytes) / 2**20:4.0f} MB  {whole.code}",
        flush=True,
    )
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append", default=[], help="repeat it for a chooser and a masked model")
    parser.add_argument("--only", default="", metavar="TEXT", help="the fields whose name has this in it")
    args = parser.parse_args()
    shapes = {name: shape for name, shape in SHAPES.items() if args.only in name}
    bars_met = []
    with serving(args.model) as (url, server):
        for method in "shap", "lime", "shapley":
            send(url, server, "explain", {"text": "Warm up", "method": method})
        most_bytes = server.memory_info().data + _SPARE_BYTES
        server.rlimit(psutil.RLIMIT_DATA, (most_bytes, most_bytes))
        idle_bytes = server.memory_info().rss
        for name, shape in shapes.items():
            tenth, whole = measure(url, server, shape)
            bars_met.append(report(name, tenth, whole, idle_bytes))
    return 0 if all(bars_met) else 1


if __name__ == "__main__":
    sys.exit(main())
