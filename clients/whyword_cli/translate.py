"""`whyword translate`."""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from whyword.data.clashes import require_apart
from whyword.errors import InvalidInput
from whyword_cli import layout, options

if TYPE_CHECKING:
    from whyword_training.translator import TranslatorOptions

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
    translate.set_defaults(run=_run)


def add_translator_flags(parser: argparse.ArgumentParser, flag: str) -> None:
    """Add the flags that `translator_options` reads. `flag` is the one that names the model."""
    parser.add_argument(
        flag,
        dest="translator",
        metavar="M",
        help="a folder or hub id (default: Helsinki-NLP/opus-mt-{source}-{target})",
    )
    parser.add_argument("--prefix", help="what stands before each sentence (default: nothing, or T5's instruction)")
    options.add_device(parser)


def translator_options(args: argparse.Namespace) -> "TranslatorOptions":
    from whyword_training.translator import MARIAN, TranslatorOptions

    return TranslatorOptions(model=args.translator or MARIAN, prefix=args.prefix, device=args.device)


def _run(args: argparse.Namespace) -> None:
    translates = args.output and args.target
    only_counts = args.corrected and not (args.output or args.target or args.review)
    if not translates and not only_counts:
        raise InvalidInput("give OUTPUT.jsonl and --to to translate, or --corrected alone to count corrections")
    if translates:
        _translate(args)
    if args.corrected:
        _count_corrections(args.output or args.data, args.corrected)


def _translate(args: argparse.Namespace) -> None:
    from whyword_training.translation import translate_file
    from whyword_training.translator import Translator

    if args.corrected:
        require_apart([args.output, args.review], [args.corrected])
    options.require_torch()
    translator = Translator(args.source, args.target, translator_options(args))
    lines = translate_file(
        args.data, args.output, translator, review=args.review, phrases=args.phrases, layout=layout.from_flags(args)
    )
    log.info("%s holds all %d rows", args.output, len(lines))


def _count_corrections(translation: Path, corrected_copy: Path) -> None:
    from whyword.evaluation.corrections import count_corrections

    sentences, corrected, words = count_corrections(translation, corrected_copy)
    summary = f"{corrected:,} of {sentences:,} sentences ({corrected / sentences:.1%}) were corrected"
    if corrected:
        summary += f", in {words:,} words: {words / corrected:.1f} each"
    print(f"{summary}.")
