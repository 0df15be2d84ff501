"""An explanation as a pandas table."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from whyword.schema import Explanation

_COLUMN_TYPES = {"score": "float64", "normalised": "float64", "rank": "Int64"}


def frame(explanation: Explanation) -> pd.DataFrame:
    """A row for each word, indexed as a rationale counts them. A column that no word has a value for is left out."""
    table = pd.DataFrame([word.model_dump() for word in explanation.words]).astype(_COLUMN_TYPES)
    field_order = type(explanation.words[0]).model_fields
    table = table[[name for name in field_order if name in table]].rename_axis("word")
    rationale = explanation.rationale
    if rationale and rationale.span is not None:
        table["marked"] = table.index.isin(rationale.span)
    if rationale and rationale.rank is not None:
        places = rationale.places()
        table["ranked"] = pd.array([places.get(index) for index in table.index], "Int64")
    if explanation.counterfactual:
        table["deleted"] = table.index.isin(explanation.counterfactual.words)
    return table
