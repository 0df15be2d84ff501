"""The flags that say how to read a table."""

import argparse
import re
from collections.abc import Sequence
from typing import get_args

from whyword.data.tables import Layout
from whyword.errors import InvalidInput
from whyword.text.span_units import SpanUnit


def add_flags(parser: argparse.ArgumentParser, fields: Sequence[str]) -> None:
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
    if {"gold", "label"} & set(fields):
        help = "the model's name for each of the table's labels, as in 0=negative. With no NEW, a row has no label"
        group.add_argument("--gold-map", nargs="+", action="extend", metavar="OLD=NEW", help=help)
        # argparse takes -1=negative for a flag, unless it passes for a negative number.
        parser._negative_number_matcher = re.compile(r"^-\d*\.?\d+(=.*)?$")
    group.add_argument("--skip-columns", nargs="+", default=[], metavar="NAME", help="columns or keys to pass over")
    group.add_argument(
        "--encoding", help="such as cp1251 (default: Unicode or a Windows code page, as the file has it)"
    )
    group.add_argument("--sheet", metavar="NAME", help="of a workbook (default: the one with a text column)")
    parser.set_defaults(column_fields=fields, span_column=None, span_unit=None, gold_map=None)


def from_flags(args: argparse.Namespace) -> Layout:
    named = {name: getattr(args, f"{name}_column") for name in args.column_fields}
    spans = list(dict.fromkeys(args.span_column or []))
    named["span"] = spans[0] if len(spans) == 1 else None
    return Layout(
        {name: column for name, column in named.items() if column is not None},
        args.skip_columns,
        args.encoding,
        args.sheet,
        span_unit=args.span_unit,
        annotators=spans if len(spans) > 1 else [],
        gold_map=dict(map(_renaming, args.gold_map or [])),
    )


def _renaming(pair: str) -> tuple[str, str]:
    old, equals, new = pair.partition("=")
    if not equals or not old.strip():
        raise InvalidInput(f"--gold-map: write each label as OLD=NEW, such as 0=negative, and not {pair!r}")
    return old.strip(), new.strip()
