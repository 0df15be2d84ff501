"""An output that is an input or another output, under whatever name."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from whyword.errors import InvalidInput


def require_apart(outputs: Sequence[Path | None], inputs: Sequence[Path]) -> None:
    """Refuse an output that would be written over an input, or over an output before it."""
    taken = list(inputs)
    for output in filter(None, outputs):
        if clashes(output, taken):
            raise InvalidInput(f"{output} is an input or another output, and would be written over; name another")
        taken.append(output)


def clashes(output: Path, others: Iterable[Path]) -> bool:
    """Whether `output` is one of those files, also through a link. Pipes and devices may be shared."""
    if not output.exists():
        return os.path.realpath(output) in map(os.path.realpath, others)
    return output.is_file() and any(other.exists() and output.samefile(other) for other in others)
