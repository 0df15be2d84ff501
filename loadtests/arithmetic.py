"""The time that an explanation spends outside ONNX Runtime, on corpus sentences of 17 words.

That is all of whyword's own work, which no faster device shortens. Another checkout can take turns with this one.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import whyword
from loadtests import corpus
from loadtests.figures import table_head, table_row

WORDS = 17
SAMPLES = 500
WARM_UP_SAMPLES = 64
METHODS = ("shapley", "lime", "shap")

_WORKER = Path(__file__).with_name("arithmetic_worker.py")
_THIS_CHECKOUT = Path(__file__).parents[1]


class Timing(NamedTuple):
    """The seconds of one explanation inside ONNX Runtime, and outside it."""

    inside: float
    outside: float


class Checkout:
    """A process that has a checkout's whyword, with the model loaded."""

    def __init__(self, folder: Path, worker: subprocess.Popen[str]) -> None:
        self._folder = folder
        self._worker = worker
        source = Path(self._reply()["source"])
        if not source.resolve().is_relative_to(folder.resolve()):
            sys.exit(f"{folder} is not a checkout of whyword: Python found {source} in its place")

    def time(self, **request: Any) -> Timing:
        """Have it explain one request."""
        print(json.dumps(request), file=self._worker.stdin, flush=True)
        return Timing(**self._reply())

    def _reply(self) -> dict[str, Any]:
        assert self._worker.stdout is not None
        line = self._worker.stdout.readline()
        if not line:
            sys.exit(f"the process of {self._folder} ended early")
        return dict(json.loads(line))


@contextmanager
def started(folder: Path, model: str) -> Iterator[Checkout]:
    """The checkout in `folder`, whose process ends with the block."""
    # With -P, the benchmarks beside the script cannot hide a package of the same name.
    command = [sys.executable, "-P", str(_WORKER), model]
    environment = os.environ | {"PYTHONPATH": str(folder.resolve() / "models")}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment) as worker:
        yield Checkout(folder, worker)


def measure(checkouts: Sequence[Checkout], texts: Sequence[str], **options: Any) -> list[list[Timing]]:
    """For each checkout, a timing of each text but the first, which warms it up."""
    warm_up_text, *timed_texts = texts
    for checkout in checkouts:
        checkout.time(text=warm_up_text, **options | {"samples": WARM_UP_SAMPLES})
    by_checkout: list[list[Timing]] = [[] for _ in checkouts]
    turns = list(zip(checkouts, by_checkout, strict=True))
    for text in timed_texts:
        for checkout, timings in turns:
            timings.append(checkout.time(text=text, **options))
        turns.reverse()  # Neither always goes first.
    return by_checkout


def report_row(name: str, ours: Sequence[Timing], theirs: Sequence[Timing] = ()) -> str:
    """This checkout's medians, and how they compare with the other's if there is one."""
    inside = median(timing.inside for timing in ours)
    outside = median(timing.outside for timing in ours)
    comparison = ["", "", ""]
    if theirs:
        their_outside = median(timing.outside for timing in theirs)
        ratios = [our.outside / their.outside for our, their in zip(ours, theirs, strict=True)]
        by_sentence = f"{min(ratios):.2f} to {max(ratios):.2f}"
        comparison = [f"{their_outside * 1e3:.1f} ms", f"{outside / their_outside:.2f}", by_sentence]
    return table_row(name, f"{inside * 1e3:,.0f} ms", f"{outside * 1e3:.1f} ms", *comparison)


def main() -> None:
    parser = corpus.argument_parser(__doc__)
    parser.add_argument(
        "--against", type=Path, metavar="CHECKOUT", help="another copy of the source, such as a release"
    )
    parser.add_argument("--model", default=whyword.DEFAULT_MODEL)
    parser.add_argument("--sentences", type=int, default=5, help="how many of the corpus's first to time")
    args = parser.parse_args()
    sentences = corpus.of_length(corpus.read(args.data), WORDS, WORDS)
    warm_up = sentences[-1]
    texts = [sentence.text for sentence in (warm_up, *sentences[: args.sentences])]

    with ExitStack() as stack:
        folders = [_THIS_CHECKOUT, args.against] if args.against else [_THIS_CHECKOUT]
        checkouts = [stack.enter_context(started(folder, args.model)) for folder in folders]
        print(f"Medians of {len(texts) - 1} sentences of {WORDS} words; a named method has {SAMPLES} samples")
        print(table_head("", "In ONNX Runtime", "Outside it", "The other checkout's", "Ratio", "By sentence"))
        print(report_row("The default", *measure(checkouts[:1], texts)), flush=True)
        for method in METHODS:
            print(report_row(f"`{method}`", *measure(checkouts, texts, method=method, samples=SAMPLES)), flush=True)


if __name__ == "__main__":
    main()
