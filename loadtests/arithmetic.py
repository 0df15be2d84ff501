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

WORDS, SAMPLES = 17, 500
METHODS = ("shapley", "lime", "shap")

_WORKER = Path(__file__).with_name("arithmetic_worker.py")
_THIS_CHECKOUT = Path(__file__).parents[1]


class Timing(NamedTuple):
    """In seconds."""

    inside: float
    outside: float


class Checkout:
    """A process that has a checkout's whyword, with the model loaded."""

    def __init__(self, folder: Path, worker: subprocess.Popen[str]) -> None:
        self._folder, self._worker = folder, worker
        source = Path(self._reply()["source"])
        if not source.resolve().is_relative_to(folder.resolve()):
            sys.exit(f"{folder} is not a checkout of whyword: Python found {source} in its place")

    def time(self, **request: Any) -> Timing:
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
    # With -P, the benchmarks beside the script cannot hide a package of the same name.
    command = [sys.executable, "-P", str(_WORKER), model]
    environment = os.environ | {"PYTHONPATH": str(folder.resolve() / "models")}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment) as worker:
        yield Checkout(folder, worker)


def measure(checkouts: Sequence[Checkout], texts: Sequence[str], **options: Any) -> list[list[Timing]]:
    """For each checkout, a timing of each text but the first, which warms it up."""
    warm_up, *timed = texts
    for checkout in checkouts:
        checkout.time(text=warm_up, **options | {"samples": 64})
    by_text = [[checkout.time(text=text, **options) for checkout in checkouts] for text in timed]
    return [list(timings) for timings in zip(*by_text, strict=True)]


def table_row(name: str, ours: Sequence[Timing], theirs: Sequence[Timing] = ()) -> str:
    inside, outside = median(each.inside for each in ours), median(each.outside for each in ours)
    cells = [name, f"{inside * 1e3:,.0f} ms", f"{outside * 1e3:.1f} ms", "", "", ""]
    if theirs:
        their_outside = median(each.outside for each in theirs)
        ratios = [one.outside / other.outside for one, other in zip(ours, theirs, strict=True)]
        by_sentence = f"{min(ratios):.2f} to {max(ratios):.2f}"
        cells[3:] = [f"{their_outside * 1e3:.1f} ms", f"{outside / their_outside:.2f}", by_sentence]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = corpus.arguments(__doc__)
    parser.add_argument(
        "--against", type=Path, metavar="CHECKOUT", help="another copy of the source, such as a release"
    )
    parser.add_argument("--model", default=whyword.DEFAULT_MODEL)
    parser.add_argument("--sentences", type=int, default=5, help="how many of the corpus's first to time")
    args = parser.parse_args()
    sentences = corpus.of_length(corpus.read(args.data), WORDS, WORDS)
    texts = [sentence.text for sentence in (sentences[-1], *sentences[: args.sentences])]

    with ExitStack() as stack:
        folders = [_THIS_CHECKOUT, args.against] if args.against else [_THIS_CHECKOUT]
        checkouts = [stack.enter_context(started(folder, args.model)) for folder in folders]
        print(f"Medians of {len(texts) - 1} sentences of {WORDS} words; a named method has {SAMPLES} samples")
        print("| | In ONNX Runtime | Outside it | The other checkout's | Ratio | By sentence |\n" + "|---" * 6 + "|")
        print(table_row("The default", *measure(checkouts[:1], texts)), flush=True)
        for method in METHODS:
            print(table_row(f"`{method}`", *measure(checkouts, texts, method=method, samples=SAMPLES)), flush=True)


if __name__ == "__main__":
    main()
