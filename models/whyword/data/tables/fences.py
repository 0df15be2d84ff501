"""The Markdown fences around a table that was pasted from a chat or a README."""

import re

_FENCE = re.compile(r"(```+|~~~+) *[\w-]*")
_OUTSIDE = "it stands after the closing ``` of the pasted table; remove it, or the fences"


def is_fence(line: str) -> bool:
    """Whether a line only opens or closes a block of code, as ```csv does."""
    return bool(_FENCE.fullmatch(line.strip()))


class Fences:
    """Follows the fences of one pass over a file. They count only in a file that has one above its first row."""

    def __init__(self) -> None:
        self._count = 0

    @property
    def are_in_use(self) -> bool:
        return self._count > 0

    @property
    def fault(self) -> str | None:
        """Of a row that stands here. What follows a pasted table is likely a remark, and perhaps more rows."""
        is_outside = self.are_in_use and self._count % 2 == 0
        return _OUTSIDE if is_outside else None

    def cross(self) -> None:
        """A fence has been read."""
        self._count += 1
