"""The first request of each kind after /readyz, against later ones, and the memory with every method in use.

It starts `whyword serve` on loopback, with the reply cache off, and stops it again. Run it on an idle machine.
"""

import statistics
import sys
import time
from typing import Any, NamedTuple, get_args

import httpx
import psutil

import whyword
from loadtests import corpus
from loadtests.figures import verdict
from loadtests.serving import serving
from loadtests.timing import cpu_name
from whyword.schema import ModelInfo, ModelList, Precision

MOST_RATIO = 1.5
"""Of a first request's time to a later one's."""
MOST_BYTES = 2.5e9

_MOST_LATER_REQUESTS = 5
_SECONDS_OF_LATER_REQUESTS = 2
_SECONDS_TO_GIVE_BACK = 5
_SENTENCES_IN_A_LONG_TEXT = 6
_README_REQUEST = {"text": "En varm, sjov film.", "rationale": {"span": ["varm", "sjov"], "rank": ["sjov", "varm"]}}
_OPTIONS = ["praise", "blame"]
_KINDS_OF_ONE_CALL = ("predict", "choose", "lrp")


class HttpRequest(NamedTuple):
    route: str
    body: dict[str, Any]


def requests_for(model: ModelInfo, sentences: list[str]) -> dict[str, HttpRequest]:
    """A request of each kind that the model answers, by a name for it.

    Each has words of its own, so that none finds its embeddings read in by an earlier one.
    """
    unused = iter(sentences)
    if "probe" in model.verbs:
        return {"probe": HttpRequest("probe", {"statements": [next(unused), next(unused)]})}
    if "choose" in model.verbs:
        options = {"options": _OPTIONS}
        requests = {"choose": HttpRequest("choose", {"question": next(unused), **options})}
    else:
        options = {}
        requests = {
            "README": HttpRequest("explain", _README_REQUEST),
            "predict": HttpRequest("predict", {"texts": [next(unused)]}),
        }
    for precision in get_args(Precision):
        fields = {"precision": precision, **options}
        long_text = " ".join(next(unused) for _ in range(_SENTENCES_IN_A_LONG_TEXT))
        requests[f"auto on a long text, {precision}"] = HttpRequest("explain", {"text": long_text, **fields})
        for method in "auto", *model.methods:
            requests[f"{method}, {precision}"] = HttpRequest(
                "explain", {"text": next(unused), "method": method, **fields}
            )
    return requests


def post(http: httpx.Client, request: HttpRequest) -> float:
    """Send a request that must succeed, and give its seconds."""
    return http.post(f"/v1/{request.route}", json=request.body).raise_for_status().elapsed.total_seconds()


def compare(http: httpx.Client, name: str, request: HttpRequest) -> bool:
    """Print the first time and the median of later ones, and say whether the bar is met."""
    first = post(http, request)
    repeats: list[float] = []
    while len(repeats) < _MOST_LATER_REQUESTS and sum(repeats) < _SECONDS_OF_LATER_REQUESTS:
        repeats.append(post(http, request))
    later = statistics.median(repeats)
    is_met = first <= MOST_RATIO * later
    print(
        f"{verdict(is_met)} {name:30} {1e3 * first:6.0f} ms, later {1e3 * later:6.0f} ms: {first / later:.2f}×",
        flush=True,
    )
    return is_met


def report_memory(server: psutil.Process, when: str) -> int:
    """Print the service's memory, and give its resident bytes."""
    memory = server.memory_info()
    print(f"Resident {when}: {memory.rss / 1e9:.2f} GB, of which {memory.shared / 1e9:.2f} GB is mapped files")
    return int(memory.rss)


def main() -> int:
    parser = corpus.argument_parser(__doc__)
    parser.add_argument("--model", default=whyword.DEFAULT_MODEL)
    parser.add_argument("--only", default="", metavar="TEXT", help="the requests whose name has this in it")
    args = parser.parse_args()
    sentences = [sentence.text for sentence in corpus.of_typical_length(corpus.read(args.data))]
    print(cpu_name())
    with serving([args.model]) as (url, server), httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
        (model,) = ModelList.model_validate_json(http.get("/v1/models").content).models
        requests = {name: request for name, request in requests_for(model, sentences).items() if args.only in name}
        report_memory(server, "when ready")
        bars_met = [compare(http, name, request) for name, request in requests.items()]
        bars_met.append(report_memory(server, "after these") < MOST_BYTES)

        time.sleep(_SECONDS_TO_GIVE_BACK)
        report_memory(server, "after a pause")
        print("The requests of one model call, now that the service has given memory back:")
        for name, request in requests.items():
            if name.startswith(_KINDS_OF_ONE_CALL):
                bars_met.append(compare(http, name, request))
    return 0 if all(bars_met) else 1


if __name__ == "__main__":
    sys.exit(main())
