"""`whyword translate`."""

import argparse
import logging
from pathlib import Path
from typing import Any

from whyword.data.files import replacing, require_writable
from whyword.data.streams import is_stream
from whyword.errors import InvalidInput
from whyword_cli import layout, options

log = logging.getLogger("whyword")


def register(commands: options.Commands) -> None:
    translate = commands.add_parser(
        "translate",
        help="translate training data, or count people's corrections to a translation",
        epilog="Run the same command again to resume.",
    )
    translate.add_argument("data", type=Path, metavar="DATA", help="as for `whyword train`, or a finished translation")
    translate.add_argument("output", type=Path, nargs="?", metavar="OUTPUT.jsonl")
    translate.add_argument("--to", dest="target", metavar="CODE", help="the language to translate into, such as da")
    translate.add_argument("--from", dest="source", default="en", metavar="CODE", help="(default: en)")
    add_translator_flags(translate, "--model")
    translate.add_argument(
        "--phrases", type=int, default=0, metavar="N", help="from trees, add this many short phrases"
    )
    translate.add_argument("--review", type=Path, metavar="FILE.xlsx", help="also write a sheet for people to correct")
    translate.add_argument("--corrected", type=Path, metavar="FILE", help="count the changes in this corrected copy")
    layout.add_flags(translate, ("text", "text_pair", "label"))
    translate.set_defaults(run=_translate)


def add_translator_flags(parser: argparse.ArgumentParser, flag: str) -> None:
    parser.add_argument(
        flag,
        dest="translator",
        metavar="M",
        help="a folder or hub id (default: Helsinki-NLP/opus-mt-{source}-{target})",
    )
    parser.add_argument("--prefix", help="what stands before each sentence (default: nothing, or T5's instruction)")
    options.add_device(parser)


def translator_options(args: argparse.Namespace) -> dict[str, Any]:
    return {"prefix": args.prefix, "device": args.device} | ({"model": args.translator} if args.translator else {})


def _translate(args: argparse.Namespace) -> None:
    from whyword.evaluation.corrections import count_corrections

    if (
        bool(args.output) != bool(args.target)
        or not (args.output or args.corrected)
        or (args.review and not args.output)
    ):
        raise InvalidInput("give OUTPUT.jsonl and --to to translate, or --corrected alone to count corrections")
    if args.output:
        _write(args)
    if args.corrected:
        sentences, corrected, words = count_corrections(args.output or args.data, args.corrected)
        each = f", in {words:,} words: {words / corrected:.1f} each" if corrected else ""
        print(f"{corrected:,} of {sentences:,} sentences ({corrected / sentences:.1%}) were corrected{each}.")


def _write(args: argparse.Namespace) -> None:
    from whyword.data.examples import read_examples
    from whyword.data.tables.writing import write_xlsx

    inputs = [path for path in (args.data, args.corrected) if path]
    options.require_apart([args.output, args.review], inputs)
    for path, suffix in (args.output, ".jsonl"), (args.review, ".xlsx"):
        if path and not is_stream(path) and path.suffix.lower() != suffix:
            raise InvalidInput("the output must be a .jsonl, and --review an .xlsx")
    if args.review and not is_stream(args.review):
        if args.review.exists():
            raise InvalidInput(f"{args.review} may hold somebody's corrections; name another, or leave --review out")
        require_writable(args.review)
    examples = read_examples(args.data, phrases=args.phrases, layout=layout.from_flags(args))
    options.require_torch()
    from whyword_training.translation import Translator, translate_examples

    lines = translate_examples(examples, Translator(args.source, args.target, **translator_options(args)), args.output)
    log.info("%s holds all %d rows", args.output, len(lines))
    if args.review:
        names = ("id", "label", "original", "text", "original_pair", "text_pair")
        columns = [name for name in names if any(name in line for line in lines)]
        with replacing(args.review) as partial:
            write_xlsx(partial, columns, [[str(line.get(name, "")) for name in columns] for line in lines])
