"""`whyword batch`."""

import argparse
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import whyword
from whyword.errors import InvalidInput, ModelNotFound
from whyword.schema import ModelInfo, quote_some
from whyword_cli import layout, options
from whyword_cli.terminal import printable

if TYPE_CHECKING:
    from whyword_client.batch import Explainer, Tally

log = logging.getLogger("whyword")

_COLUMNS = ("text", "text_pair", "id", "language", "gold", "label", "words", "span", "rank")


def register(commands: options.Commands) -> None:
    batch = commands.add_parser(
        "batch", help="explain every row of a file", epilog="Run the same command again to resume."
    )
    batch.add_argument("input", type=Path, metavar="INPUT", help="JSON Lines, JSON, CSV, TSV, xlsx, Parquet or lines")
    batch.add_argument(
        "output", type=Path, metavar="OUTPUT", help="a .jsonl; or a .csv or .parquet, written beside one"
    )
    options.add_model(batch)
    batch.add_argument("--retries", type=int, default=8, metavar="N", help="when the service is away (default: 8)")
    batch.add_argument("--ray", metavar="ADDRESS", help="run on a Ray cluster: its head's host:port, or auto")
    batch.add_argument("--actors", type=int, metavar="N", help="the most Ray actors (default: fill the cluster)")
    options.add_explain_options(batch)
    layout.add_flags(batch, _COLUMNS)
    batch.set_defaults(run=_batch)


def _batch(args: argparse.Namespace) -> int:
    from whyword_client.batch import Items, run_batch

    if args.url and args.ray is not None:
        raise InvalidInput("give --url or --ray, but not both")
    if args.actors is not None and args.ray is None:
        raise InvalidInput("--actors counts Ray's actors; give --ray too, or leave it out")
    items = Items(args.input, layout=layout.from_flags(args), **options.explain_options(args))
    with _open(args) as (explainer, model), _progress_bar() as progress:
        tally = run_batch(items, args.output, explainer, model, progress=progress)
    earlier = f" ({tally.earlier} from earlier runs)" if tally.earlier else ""
    log.info("%s holds all %d rows%s", args.output, tally.total, earlier)
    if tally.first_error:
        log.warning("%d of them failed. The first: %s", tally.failed, printable(tally.first_error))
    return 1 if tally.failed and tally.earlier < tally.total else 0  # A finished batch has nothing left to fail at.


@contextmanager
def _open(args: argparse.Namespace) -> Iterator[tuple["Explainer", ModelInfo]]:
    if args.url:
        from whyword_client import Client

        with Client(args.url, timeout=None, retries=args.retries) as client:
            yield client, _served(client.models(), args.model)
    elif args.ray is not None:
        from whyword_client.batch.cluster import Cluster

        with Cluster(args.ray, args.model or whyword.DEFAULT_MODEL, device=args.device, actors=args.actors) as cluster:
            yield cluster, cluster.info()
    else:
        model = options.load_model(args.model or whyword.DEFAULT_MODEL, args.device)
        yield model, model.info()


def _served(models: list[ModelInfo], name: str | None) -> ModelInfo:
    for model in models:
        if name in (None, model.name):
            return model
    raise ModelNotFound(f"model: the service has no {name!r}, only {quote_some([model.name for model in models], 30)}")


@contextmanager
def _progress_bar() -> Iterator[Callable[["Tally"], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    console = Console(stderr=True)
    columns = BarColumn(), MofNCompleteColumn(), "{task.fields[failed]} failed", TimeRemainingColumn()
    bar = Progress(*columns, console=console, disable=not console.is_terminal, speed_estimate_period=300)

    def show(tally: "Tally") -> None:
        if not bar.task_ids:  # Starting at the rows of earlier runs keeps them out of the estimate of the pace.
            bar.add_task("", total=tally.total, completed=tally.done, failed=0)
        bar.update(bar.task_ids[0], completed=tally.done, failed=tally.failed)

    with bar:
        yield show
