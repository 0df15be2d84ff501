"""Parses the command line, and turns errors into one line and an exit status."""

import argparse
import logging
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import whyword
from whyword.data.files import require_usable_name
from whyword.views.strings import printable
from whyword_cli import failures, options, standard_streams

_GROUPS = (
    "explain",
    "predict",
    "batch",
    "debug",
    "audit",
    "evaluate",
    "serve",
    "train",
    "repair",
    "calibrate",
    "experiment",
    "translate",
    "corpus",
    "forward",
)
"""The modules that register commands, in the order of the help."""

_INTERRUPTED = 130
"""As a shell reports a program that Ctrl-C ended."""


class _Parser(argparse.ArgumentParser):
    """Leaves itself in `args.parser`. A command's own goes before the program's."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.set_defaults(parser=self)


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0 when done, 1 when the work or a part of it failed, and 2 on wrong use."""
    standard_streams.prepare()
    log = logging.getLogger("whyword")
    handler = logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        return _run(sys.argv[1:] if argv is None else argv)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        return 1
    except KeyboardInterrupt:
        _complain("interrupted")
        return _INTERRUPTED
    except Exception as exception:
        error = failures.as_error(exception)
        _complain(f"{printable(error.message)} [{error.code}]")
        return failures.exit_status(error)
    finally:
        log.removeHandler(handler)
        log.propagate = True
        standard_streams.flush_or_drop(sys.stdout)
        standard_streams.flush_or_drop(sys.stderr)


def _run(argv: Sequence[str]) -> int:
    parser: argparse.ArgumentParser = _Parser(
        prog="whyword", description="Explain a multilingual text model's decisions."
    )
    parser.add_argument("--version", action="version", version=f"whyword {whyword.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    _register_until(argv[0] if argv else None, commands)
    try:
        args = parser.parse_args(argv)
        return _run_command(args)
    finally:
        sys.stdout.flush()


def _run_command(args: argparse.Namespace) -> int:
    paths = _paths_in(args)
    for path in paths:
        require_usable_name(path)
    try:
        with standard_streams.printing_apart_from(paths):
            return args.run(args) or 0
    except whyword.Error as error:
        flag = _flag_of(error.field, args.parser)
        if flag:
            error.message = f"{flag}: {error.cause}"
        raise


def _flag_of(field: str | None, parser: argparse.ArgumentParser) -> str | None:
    """The command's flag for that field, if it has one."""
    if field is None:
        return None
    flag = "--" + field.replace("_", "-")
    return flag if flag in re.findall(r"--[\w-]+", parser.format_usage()) else None


def _register_until(command: str | None, commands: options.Commands) -> None:
    """The groups after the command's own are not imported. The help, and a command that none has, get them all."""
    for group in _GROUPS:
        import_module(f"whyword_cli.{group}").register(commands)
        if command in commands.choices:
            return


def _paths_in(args: argparse.Namespace) -> list[Path]:
    values = []
    for argument in vars(args).values():
        values += argument if isinstance(argument, list) else [argument]
    return [value for value in values if isinstance(value, Path)]


def _complain(message: str) -> None:
    with suppress(OSError):  # The exit status still tells.
        print(f"whyword: {message}", file=sys.stderr)
