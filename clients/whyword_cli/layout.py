"""The flags that say how to read a table."""

import argparse
from collections.abc import Sequence

from whyword.text.tables import Layout


def add_flags(parser: argparse.ArgumentParser, fields: Sequence[str]) -> None:
    group = parser.add_argument_group("reading the table")
    for name in fields:
        group.add_argument(f"--{name.replace('_', '-')}-column", metavar="NAME", help=f"(default: {name})")
    group.add_argument("--skip-columns", nargs="+", default=[], metavar="NAME", help="columns or keys to pass over")
    group.add_argument("--encoding", help="such as cp1251 (default: UTF-8, UTF-16 or Windows-1252, as the file has it)")
    group.add_argument("--sheet", metavar="NAME", help="of a workbook (default: the one with a text column)")
    parser.set_defaults(column_fields=fields)


def from_flags(args: argparse.Namespace) -> Layout:
    columns = {name: column for name in args.column_fields if (column := getattr(args, f"{name}_column")) is not None}
    return Layout(columns, args.skip_columns, args.encoding, args.sheet)
