"""`whyword batch`."""

import argparse
from pathlib import Path

import whyword
from whyword.errors import InvalidInput
from whyword_cli import layout, options, terminal


def register(commands: options.Commands) -> None:
    batch = commands.add_parser(
        "batch", help="explain every row of a file", epilog="Run the same command again to resume."
    )
    batch.add_argument("input", type=Path, metavar="INPUT", help="a table, an annotation tool's export or a data set")
    batch.add_argument("output", type=Path, metavar="OUTPUT", help=options.OUTPUT_HELP)
    options.add_model(batch)
    options.add_retries(batch)
    batch.add_argument("--ray", metavar="ADDRESS", help="run on a Ray cluster: its head's host:port, or auto")
    batch.add_argument("--actors", type=int, metavar="N", help="the most Ray actors (default: fill the cluster)")
    options.add_explain_options(batch)
    layout.add_source_flags(batch)
    options.add_subset(batch)
    layout.add_flags(batch, [*layout.TEXT_COLUMNS, *layout.RATIONALE_COLUMNS, "options"])
    batch.set_defaults(run=_batch)


def _batch(args: argparse.Namespace) -> int:
    if args.url and args.ray is not None:
        raise InvalidInput("give --url or --ray, but not both")
    keywords = options.explain_options(args) | layout.reading_options(args)
    with options.workflow_model(args) as model:
        results = whyword.workflows.batch(
            args.input, args.output, ray=args.ray, actors=args.actors, **model, **keywords
        )
    terminal.report_rows(results, args.output)
    return 1 if results.failed else 0
