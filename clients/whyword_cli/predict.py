"""`whyword predict`, of texts on the command line or of a table."""

import argparse
import os
from pathlib import Path

import whyword
from whyword.errors import InvalidInput
from whyword.schema import Predictions
from whyword_cli import layout, options, replies, standard_streams, terminal

_TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".txt", ".xlsx", ".parquet")


def register(commands: options.Commands) -> None:
    predict = commands.add_parser(
        "predict",
        help="classify texts, or every row of a file",
        epilog="With --input, run the same command again to resume.",
    )
    predict.add_argument("texts", nargs="*", metavar="TEXT", help="a text, or - to read one from standard input")
    predict.add_argument("--text-pair", metavar="TEXT", help="the second text of each pair")
    predict.add_argument("--json", action="store_true", help="print the predictions as the API returns them")
    predict.add_argument("--input", type=Path, metavar="TABLE", help="classify its rows, in the place of TEXT")
    predict.add_argument("--output", type=Path, metavar="FILE", help=f"for --input: {options.OUTPUT_HELP}")
    options.add_model(predict)
    options.add_retries(predict)
    options.add_long_text(predict)
    layout.add_source_flags(predict)
    options.add_subset(predict)
    layout.add_flags(predict, layout.TEXT_COLUMNS)
    predict.set_defaults(run=_predict)


def _predict(args: argparse.Namespace) -> int:
    if args.input is None:
        _predict_texts(args)
        return 0
    if args.texts or args.text_pair is not None or args.json:
        raise InvalidInput(
            "its rows are the texts, and go to --output; leave TEXT, --text-pair and --json out", field="input"
        )
    if args.output is None:
        raise InvalidInput("give --output too, such as predictions.csv or /dev/stdout", field="input")
    keywords = layout.reading_options(args)
    with options.workflow_model(args) as model:
        results = whyword.workflows.predict(args.input, args.output, long_text=args.long_text, **model, **keywords)
    terminal.report_rows(results, args.output)
    return 1 if results.failed else 0


def _predict_texts(args: argparse.Namespace) -> None:
    if not args.texts:
        raise InvalidInput("give a TEXT, or --input and --output")
    of_texts = {"texts", "text_pair", "json", "model", "url", "device", "retries", "long_text", "run", "parser"}
    if any(value is not None for name, value in vars(args).items() if name not in of_texts):
        raise InvalidInput("--output and the flags for reading a table go with --input; give that, or leave them out")

    for text in args.texts:
        if text.lower().endswith(_TABLE_SUFFIXES) and os.path.isfile(text):  # noqa: PTH113 (Path raises on a long text)
            raise InvalidInput(f"{text} is a file; to classify its rows, give it as --input, with --output")

    texts = list(map(standard_streams.text_of, args.texts))
    passages = texts if args.text_pair is None else [[text, args.text_pair] for text in texts]
    model = options.open_model(args)
    predictions = model.predict(passages, long_text=args.long_text, model=options.served_name(args))
    if args.json:
        print(Predictions(predictions=predictions).model_dump_json())
    else:
        replies.show_predictions(texts, predictions)
