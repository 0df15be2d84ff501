"""Parses the command line, and turns errors into one line and an exit status."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence

import whyword
from whyword_cli import audit, batch, calibrate, corpus, evaluate, experiment, explain, forward, serve, train, translate
from whyword_cli.terminal import printable

_GROUPS = (explain, batch, audit, evaluate, serve, train, calibrate, experiment, translate, corpus, forward)
_WRONG_USE = (
    whyword.InvalidInput,
    whyword.ModelNotFound,
    whyword.UnsupportedModel,
    whyword.DeviceUnavailable,
    whyword.Unauthenticated,
)


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0 when done, 1 when the work or a part of it failed, and 2 on wrong use."""
    parser = argparse.ArgumentParser(prog="whyword", description="Explain a multilingual text model's decisions.")
    parser.add_argument("--version", action="version", version=f"whyword {whyword.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for group in _GROUPS:
        group.register(commands)
    args = parser.parse_args(argv)

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    log, handler = logging.getLogger("whyword"), logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        status = args.run(args) or 0
        sys.stdout.flush()
    except whyword.Error as error:
        print(f"whyword: {printable(error.message)} [{error.code}]", file=sys.stderr)
        return 2 if isinstance(error, _WRONG_USE) else 1
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        print("whyword: interrupted", file=sys.stderr)
        return 130
    finally:
        log.removeHandler(handler)
        log.propagate = True
    return status
