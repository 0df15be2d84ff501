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
from typing import Any, NamedTuple

import httpx
import psutil

from loadtests.serving import serving
from loadtests.shapes import SHAPES, Shape

MOST_RATIO, DEADLINE, MOST_PROBE_SECONDS = 15, 60, 1
_GB = 2**30


class Outcome(NamedTuple):
    seconds: float
    status: int
    code: str
    slowest_probe: float
    peak_bytes: int


def send(url: str, server: psutil.Process, route: str, body: dict[str, Any]) -> Outcome:
    content = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()
    slowest_probe, peak_bytes = 0.0, 0
    with httpx.Client(base_url=url, timeout=2 * DEADLINE, trust_env=False) as http, ThreadPoolExecutor(1) as pool:
        reply = pool.submit(http.post, f"/v1/{route}", content=content)
        while not reply.done():
            slowest_probe = max(slowest_probe, http.get("/livez").raise_for_status().elapsed.total_seconds())
            peak_bytes = max(peak_bytes, server.memory_info().rss)
            time.sleep(0.02)
    response = reply.result()
    code = "" if response.is_success else response.json()["error"]["code"]
    return Outcome(response.elapsed.total_seconds(), response.status_code, code, slowest_probe, peak_bytes)


def measure(url: str, server: psutil.Process, shape: Shape) -> tuple[Outcome, Outcome]:
    """At a tenth of the limit, and at the limit. Each is run three times if the first ratio misses the bar."""
    tenths, wholes = [], []
    for _ in range(3):
        tenths.append(send(url, server, shape.route, shape.body(shape.limit // 10)))
        wholes.append(send(url, server, shape.route, shape.body(shape.limit)))
        if wholes[0].seconds <= MOST_RATIO * tenths[0].seconds:
            break
    return summarise(tenths), summarise(wholes)


def summarise(runs: Sequence[Outcome]) -> Outcome:
    """The median time, since noise must not decide a ratio. The rest is the worst of any run: once is too often."""
    worst_reply = max(runs, key=lambda run: (run.status == 500, run.status))
    return Outcome(
        seconds=statistics.median(run.seconds for run in runs),
        status=worst_reply.status,
        code=worst_reply.code,
        slowest_probe=max(run.slowest_probe for run in runs),
        peak_bytes=max(run.peak_bytes for run in runs),
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append", default=[], help="repeat it for a chooser and a masked model")
    parser.add_argument("--only", default="", metavar="TEXT", help="the fields whose name has this in it")
    args = parser.parse_args()
    missed = 0
    with serving(args.model) as (url, server):
        for method in "shap", "lime", "shapley":
            send(url, server, "explain", {"text": "Warm up", "method": method})
        cap = server.memory_info().data + _GB
        server.rlimit(psutil.RLIMIT_DATA, (cap, cap))
        level = server.memory_info().rss
        for name, shape in SHAPES.items():
            if args.only not in name:
                continue
            tenth, whole = measure(url, server, shape)
            ratio = whole.seconds / tenth.seconds
            probe = max(tenth.slowest_probe, whole.slowest_probe)
            in_time = max(tenth.seconds, whole.seconds) <= DEADLINE + 1 and probe <= MOST_PROBE_SECONDS
            is_met = in_time and ratio <= MOST_RATIO and 500 not in (tenth.status, whole.status)
            missed += not is_met
            print(
                f"{'met   ' if is_met else 'MISSED'} {name:34} {tenth.seconds:6.2f} s {tenth.status} "
                f"{whole.seconds:6.2f} s {whole.status} {ratio:5.1f}×  /livez {probe:.2f} s  "
                f"+{(whole.peak_bytes - level) / 2**20:4.0f} MB  {whole.code}",
                flush=True,
            )
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
