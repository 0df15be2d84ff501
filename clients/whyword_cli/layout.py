"""The flags that say how to read a table. Each has the name of a field of `ReadingOptions`."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from whyword.errors import InvalidInput
from whyword.text.span_units import SpanUnit

if TYPE_CHECKING:
    from whyword.data.tables import Layout

TEXT_COLUMNS = ("text", "text_pair", "id", "language", "gold", "label")
RATIONALE_COLUMNS = ("words", "span", "rank", "mask", "weights", "ranges", "annotator")

_FORMATS = ("table", "sheets", "eraser", "label-studio", "doccano", "opinions", "questions")


def add_flags(parser: argparse.ArgumentParser, fields: Sequence[str]) -> None:
    """One that names the column of each field, and those for the table as a whole."""
    group = parser.add_argument_group("reading the table")
    for name in fields:
        if name == "span":
            help = "(default: span) Give it more than once for a column for each annotator"
            group.add_argument("--span-column", action="append", metavar="NAME", help=help)
        else:
            group.add_argument(f"--{name.replace('_', '-')}-column", metavar="NAME", help=f"(default: {name})")
    if "span" in fields:
        help = "what a number in a span, rank or range counts (default: word, and character in a range)"
        group.add_argument("--span-unit", choices=get_args(SpanUnit), help=help)
    if "gold" in fields or "label" in fields:
        help = "the model's name for each of the table's labels, as in 0=negative. With no NEW, a row has no label"
        group.add_argument("--gold-map", nargs="+", action="extend", metavar="OLD=NEW", help=help)
        # argparse takes -1=negative for a flag, unless it passes for a negative number.
        parser._negative_number_matcher = re.compile(r"^-\d*\.?\d+(=.*)?$")
    group.add_argument("--skip-columns", nargs="+", metavar="NAME", help="columns or keys to pass over")
    group.add_argument(
        "--encoding", help="such as cp1251 (default: Unicode or a Windows code page, as the file has it)"
    )
    group.add_argument("--sheet", metavar="NAME", help="of a workbook (default: the one with a text column)")


def add_source_flags(parser: argparse.ArgumentParser) -> None:
    """Those for the files of annotation tools and data sets."""
    parser.add_argument("--format", choices=_FORMATS, help="(default: told from the content)")
    joined = parser.add_mutually_exclusive_group()
    joined.add_argument("--labels", type=Path, dest="joined", metavar="FILE", help="SST's dev.txt, for the sheets")
    joined.add_argument("--highlights", type=Path, dest="joined", metavar="FILE", help="CoS-E, for CommonsenseQA")
    parser.add_argument("--default-language", metavar="CODE", help="for rows that name none")


def reading_options(args: argparse.Namespace) -> dict[str, Any]:
    """The flags that were given, as the keywords of a workflow."""
    from whyword.workflows.reading import ReadingOptions

    flags = {name: getattr(args, name, None) for name in ReadingOptions.model_fields}
    keywords = {name: value for name, value in flags.items() if value is not None}
    if "gold_map" in keywords:
        keywords["gold_map"] = dict(map(_renaming, keywords["gold_map"]))
    return keywords


def from_flags(args: argparse.Namespace) -> "Layout":
    """For a command that reads its table by itself."""
    from whyword.workflows.reading import ReadingOptions

    return ReadingOptions.among(reading_options(args)).layout()


def _renaming(pair: str) -> tuple[str, str]:
    old, equals, new = pair.partition("=")
    if not equals or not old.strip():
        raise InvalidInput(f"write each label as OLD=NEW, such as 0=negative, and not {pair!r}", field="gold_map")
    return old.strip(), new.strip()
