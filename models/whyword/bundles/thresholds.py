"""A multi-label model's thresholds, and the file in its folder that keeps them."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

from whyword.bundles.hub import THRESHOLDS
from whyword.data.json_files import read_json_if_there
from whyword.errors import InvalidInput, UnsupportedModel
from whyword.schema import quote_some

DEFAULT = 0.5
_FINGERPRINT_DIGITS = 24
_MOST_LABELS_LISTED = 30


def checked(given: Any, labels: Sequence[str], *, multi_label: bool) -> dict[str, float]:
    """What a user gave for some of a model's `labels`. Anything wrong raises `InvalidInput`."""
    if not hasattr(given, "items"):
        raise InvalidInput('must map labels to probabilities, as in {"toxic": 0.3}', field="thresholds")
    by_label = {str(label): threshold for label, threshold in given.items()}
    if by_label and not multi_label:
        raise InvalidInput("only a multi-label model has any, and this model is not one", field="thresholds")
    for label, threshold in by_label.items():
        if label not in labels:
            raise InvalidInput(
                f"the model has no {quote_some([label])}; its labels are {quote_some(labels, _MOST_LABELS_LISTED)}",
                code="unknown_label",
                field="thresholds",
            )
        is_number = isinstance(threshold, Real) and not isinstance(threshold, bool)
        if not is_number or not 0 <= threshold <= 1:
            cause = f"that of {quote_some([label])} must be a probability from 0 to 1, and not {threshold!r}"
            raise InvalidInput(cause, field="thresholds")
    return {label: float(threshold) for label, threshold in by_label.items()}


def read(folder: Path, labels: Sequence[str], *, multi_label: bool) -> dict[str, float]:
    """Those that the model's folder sets, if any. A wrong file raises `UnsupportedModel`."""
    file = folder / THRESHOLDS
    try:
        return checked(read_json_if_there(file), labels, multi_label=multi_label)
    except InvalidInput as error:
        raise UnsupportedModel(f"{file}: {error.message}") from None


def write(folder: Path, thresholds: Mapping[str, float]) -> None:
    """Put them in a model's folder, in the place of any that are there."""
    file = folder / THRESHOLDS
    if thresholds:
        file.write_text(json.dumps(dict(thresholds), indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    else:
        file.unlink(missing_ok=True)


def fingerprint_with(thresholds: Mapping[str, float], fingerprint: str) -> str:
    """A model's `fingerprint` under these thresholds. One that is not the default changes the answers, and so this."""
    changed = sorted((label, threshold) for label, threshold in thresholds.items() if threshold != DEFAULT)
    if not changed:
        return fingerprint
    return hashlib.sha256(json.dumps([fingerprint, changed]).encode()).hexdigest()[:_FINGERPRINT_DIGITS]
