"""`whyword batch`."""

import argparse
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import whyword
from whyword.errors import InvalidInput
from whyword.schema import ModelInfo
from whyword_cli import layout, options
from whyword_cli.terminal import printable

if TYPE_CHECKING:
    from whyword.workflows.batches import BatchProgress, Explainer

log = logging.getLogger("whyword")

COLUMNS = (
    "text",
    "text_pair",
    "id",
    "language",
    "gold",
    "label",
    "words",
    "span",
    "rank",
    "mask",
    "weights",
    "ranges",
    "annotator",
    "options",
)
_FORMATS = ("table", "sheets", "eraser", "label-studio", "doccano", "opinions", "questions")


def register(commands: options.Commands) -> None:
    batch = commands.add_parser(
        "batch", help="explain every row of a file", epilog="Run the same command again to resume."
    )
    batch.add_argument("input", type=Path, metavar="INPUT", help="a table, an annotation tool's export or a data set")
    batch.add_argument(
        "output", type=Path, metavar="OUTPUT", help="a .jsonl; a .csv or .parquet, written beside one; or /dev/stdout"
    )
    options.add_model(batch)
    batch.add_argument("--retries", type=int, default=8, metavar="N", help="when the service is away (default: 8)")
    batch.add_argument("--ray", metavar="ADDRESS", help="run on a Ray cluster: its head's host:port, or auto")
    batch.add_argument("--actors", type=int, metavar="N", help="the most Ray actors (default: fill the cluster)")
    options.add_explain_options(batch)
    add_source_flags(batch)
    options.add_subset(batch)
    layout.add_flags(batch, COLUMNS)
    batch.set_defaults(run=_batch)


def add_source_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=_FORMATS, help="(default: told from the content)")
    joined = parser.add_mutually_exclusive_group()
    joined.add_argument("--labels", type=Path, dest="joined", metavar="FILE", help="SST's dev.txt, for the sheets")
    joined.add_argument("--highlights", type=Path, dest="joined", metavar="FILE", help="CoS-E, for CommonsenseQA")
    parser.add_argument("--default-language", metavar="CODE", help="for rows that name none")


def source_options(args: argparse.Namespace) -> dict[str, Any]:
    """The arguments of `BatchItems` that say how to read the input."""
    return {
        "layout": layout.from_flags(args),
        "format": args.format,
        "joined": args.joined,
        "language": args.default_language,
    }


def _batch(args: argparse.Namespace) -> int:
    from whyword.workflows.batches import BatchItems, run_batch

    if args.url and args.ray is not None:
        raise InvalidInput("give --url or --ray, but not both")
    if args.actors is not None and args.ray is None:
        raise InvalidInput("--actors counts Ray's actors; give --ray too, or leave it out")
    items = BatchItems(args.input, subset=args.subset, **source_options(args), **options.explain_options(args))
    with _open(args, items.choosing) as (explainer, model), progress_bar() as progress:
        tally = run_batch(items, args.output, explainer, model, progress=progress)
    earlier = f" ({tally.earlier} from earlier runs)" if tally.earlier else ""
    log.info("%s holds all %d rows%s", args.output, tally.total, earlier)
    if tally.first_error:
        log.warning("%d of them failed. The first: %s", tally.failed, printable(tally.first_error))
    return 1 if tally.failed else 0


@contextmanager
def _open(args: argparse.Namespace, choosing: bool) -> Iterator[tuple["Explainer", ModelInfo]]:
    name = args.model or (options.CHOOSER if choosing else whyword.DEFAULT_MODEL)
    if args.url:
        from whyword_client import Client

        with Client(args.url, timeout=None, retries=args.retries) as client:
            yield client, options.served(client.models(), args.model, "choose" if choosing else "predict")
    elif args.ray is not None:
        from whyword.workflows.batches.cluster import Cluster

        # Ray prints its news of dead actors, which must not land among lines that go to /dev/stdout.
        with redirect_stdout(sys.stderr), Cluster(args.ray, name, device=args.device, actors=args.actors) as cluster:
            yield cluster, cluster.info()
    else:
        model = whyword.load(name, device=args.device)
        yield model, model.info()


@contextmanager
def progress_bar() -> Iterator[Callable[["BatchProgress"], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    console = Console(stderr=True)
    columns = BarColumn(), MofNCompleteColumn(), "{task.fields[failed]} failed", TimeRemainingColumn()
    bar = Progress(*columns, console=console, disable=not console.is_terminal, speed_estimate_period=300)

    def show(tally: "BatchProgress") -> None:
        if not bar.task_ids:  # Starting at the rows of earlier runs keeps them out of the estimate of the pace.
            bar.add_task("", total=tally.total, completed=tally.done, failed=0)
        bar.update(bar.task_ids[0], completed=tally.done, failed=tally.failed)

    with bar:
        yield show
