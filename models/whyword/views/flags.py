"""Writing the arguments of a command that is shown to a user, so that no value passes for a flag."""

import os
from collections.abc import Sequence


def flag(name: str, values: Sequence[str]) -> list[str]:
    """As in `--ignore a b`, and nothing without values. A value that starts with a hyphen is joined to its own flag."""
    if not any(value.startswith("-") for value in values):
        return [name, *values] if values else []
    # argparse drops "--" even then. A blank after it is no part of the word.
    return [f"{name}={value} " if value == "--" else f"{name}={value}" for value in values]


def path_argument(path: str | os.PathLike[str]) -> str:
    """A path that stands without a flag."""
    text = os.fspath(path)
    return f"./{text}" if text.startswith("-") else text
