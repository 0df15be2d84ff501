"""Time a prediction through the routes of TEI and KServe against `/v1/predict`, and compare their probabilities.

python -m loadtests.skins [--model M]

The routes take turns on one connection, in a shuffled order, with the reply cache off.
"""

import argparse
import random
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import httpx

from loadtests.serving import serving
from loadtests.timing import cpu_name

_SENTENCE = "A warm and funny film, though the plot is thin and the ending comes {minutes} minutes too late."
_BATCH_SIZES = (1, 32)
_WARM_UP_ROUNDS = 5

Probabilities = list[dict[str, float]]


@dataclass(frozen=True)
class _Route:
    path: str
    body_of: Callable[[list[str]], Any]
    probabilities_in: Callable[[Any], Probabilities]


def main() -> None:
    """Print each route's median time, its ratio to ours, and its largest difference in a probability."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="xlmr-sentiment")
    parser.add_argument("--rounds", type=int, default=200, help="for single texts; batches get a quarter as many")
    arguments = parser.parse_args()
    print(cpu_name())
    with serving([arguments.model]) as (url, _), httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
        name = http.get("/info").json()["model_id"]
        routes = [
            _Route("/v1/predict", lambda texts: {"texts": texts}, _of_predictions),
            _Route("/predict", lambda texts: {"inputs": [[text] for text in texts]}, _of_tei),
            _Route(f"/v1/models/{name}:predict", lambda texts: {"instances": texts}, _of_predictions),
        ]
        for size in _BATCH_SIZES:
            texts = [_SENTENCE.format(minutes=minutes) for minutes in range(2, size + 2)]
            _compare(http, routes, texts, rounds=arguments.rounds if size == 1 else arguments.rounds // 4)


def _compare(http: httpx.Client, routes: list[_Route], texts: list[str], *, rounds: int) -> None:
    seconds: dict[_Route, list[float]] = {route: [] for route in routes}
    probabilities: dict[_Route, Probabilities] = {}
    shuffler = random.Random(0)
    for _ in range(_WARM_UP_ROUNDS + rounds):
        for route in shuffler.sample(routes, len(routes)):
            began = time.perf_counter()
            reply = http.post(route.path, json=route.body_of(texts)).raise_for_status()
            seconds[route].append(time.perf_counter() - began)
            probabilities[route] = route.probabilities_in(reply.json())

    medians = {route: statistics.median(times[_WARM_UP_ROUNDS:]) for route, times in seconds.items()}
    ours = routes[0]
    print(f"Texts in a request: {len(texts)}")
    for route, median in medians.items():
        difference = _largest_difference(probabilities[route], probabilities[ours])
        ratio = median / medians[ours]
        print(f"  {route.path:<40} {median * 1e3:8.2f} ms  {ratio:.3f} of ours  differs by {difference:.1e}")


def _of_predictions(reply: Any) -> Probabilities:
    return [prediction["probabilities"] for prediction in reply["predictions"]]


def _of_tei(reply: Any) -> Probabilities:
    return [{entry["label"]: entry["score"] for entry in scores} for scores in reply]


def _largest_difference(first: Probabilities, second: Probabilities) -> float:
    return max(abs(one[label] - other[label]) for one, other in zip(first, second, strict=True) for label in one)


if __name__ == "__main__":
    main()
