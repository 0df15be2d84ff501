"""`whyword evaluate`."""

import argparse
from pathlib import Path

import whyword
from whyword.defaults import DEFAULT_CHOOSER, DEFAULT_MODEL, DEFAULT_PROBER
from whyword_cli import layout, options, terminal


def register(commands: options.Commands) -> None:
    evaluate = commands.add_parser(
        "evaluate",
        help="accuracy by language, on a labelled table, on questions or on probes",
        epilog="With --predictions, run the same command again to resume.",
    )
    evaluate.add_argument(
        "data",
        type=Path,
        nargs="+",
        metavar="DATA",
        help="a table with labels; or files or folders of questions or probes",
    )
    options.add_model(evaluate, f"{DEFAULT_MODEL}; {DEFAULT_CHOOSER} for questions, and {DEFAULT_PROBER} for probes")
    options.add_retries(evaluate)
    evaluate.add_argument("--predictions", type=Path, metavar="FILE.jsonl", help="write each row's answer")
    evaluate.add_argument("--json", type=Path, metavar="FILE", help="write the figures, unrounded")
    options.add_question_flags(evaluate)
    options.add_masking(evaluate)
    options.add_long_text(evaluate)
    layout.add_source_flags(evaluate)
    layout.add_flags(evaluate, layout.TEXT_COLUMNS)
    evaluate.set_defaults(run=_evaluate)


def _evaluate(args: argparse.Namespace) -> int:
    keywords = layout.reading_options(args)
    with options.workflow_model(args) as model:
        evaluated = whyword.workflows.evaluate(
            args.data,
            args.predictions,
            json=args.json,
            long_text=args.long_text,
            max_options=args.max_options,
            masking=args.masking,
            **model,
            **keywords,
        )
    terminal.show_grids(evaluated.tables())
    terminal.report_rows(evaluated, args.predictions)
    return 1 if evaluated.failed else 0
