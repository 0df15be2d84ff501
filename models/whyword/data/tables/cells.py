"""Lists, numbers and labels, as they are written in one cell."""

import ast
import json
import math
import re
import unicodedata
import warnings
from typing import Any

from whyword.errors import InvalidInput
from whyword.schema import quote_some

UNLABELLED = object()
"""In place of a label, where the file itself says that the row has none."""

_DECIMALS_OR_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_WHOLE_FLOAT = re.compile(r"^(\d+)\.0$")


def as_list(cell: str) -> list[Any]:
    """A list in JSON, a list as Python prints one, or texts between bars: `varm|sjov`."""
    cell = cell.strip()
    if cell.startswith("[") and cell.endswith("]"):
        for parse in (json.loads, ast.literal_eval):
            try:
                with warnings.catch_warnings(action="ignore"):  # Python warns of an unknown escape.
                    value = parse(cell)
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
            if isinstance(value, list):
                return value
    return split_cell(cell, "|")


def split_cell(cell: str, separator: str) -> list[str]:
    """The parts between separators, trimmed, and without the empty ones."""
    return [part.strip() for part in cell.split(separator) if part.strip()]


def as_number(cell: str, field: str) -> float:
    """A number with a decimal point or comma. One that may have a thousands separator, as 1.234 may, is refused."""
    cell = cell.strip()
    if _DECIMALS_OR_THOUSANDS.fullmatch(cell):
        raise InvalidInput(
            f"{cell!r} may have decimals or thousands; write it without a thousands separator", field=field
        )
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        raise InvalidInput(f"{quote_some([cell])} is not a number", field=field) from None


def as_label(value: Any, field: str) -> str:
    """A class's name. The numbers 1 and 1.0 name the same class as the text "1"."""
    if isinstance(value, float) and math.isfinite(value):
        value = int(value) if value.is_integer() else str(value)
    if not isinstance(value, str | int) or not str(value).strip():
        raise InvalidInput(f"{quote_some([str(value)])} is no label; give a text or a number", field=field)
    return unicodedata.normalize("NFC", str(value).strip())


def as_id(value: Any) -> str:
    """An id as a text. 7, "7" and the "7.0" that pandas writes name the same row."""
    text = _WHOLE_FLOAT.sub(r"\1", str(value).strip())
    return text.encode(errors="replace").decode()  # A lone surrogate could not be written out.


def fold_label(label: str) -> str:
    """Equal for two spellings of one label, such as `positive` and `Positive.`"""
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".")
