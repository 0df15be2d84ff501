"""An explanation as a pandas table."""

import pandas as pd

from whyword.schema import Explanation, Word

_TYPES = {"score": "float64", "normalised": "float64", "rank": "Int64"}


def frame(explanation: Explanation) -> pd.DataFrame:
    """A row for each word, indexed as a rationale counts them. A column that no word has a value for is left out."""
    table = pd.DataFrame([word.model_dump() for word in explanation.words]).astype(_TYPES)
    table = table[[name for name in Word.model_fields if name in table]].rename_axis("word")
    if (rationale := explanation.rationale) and rationale.span is not None:
        table["marked"] = table.index.isin(rationale.span)
    if rationale and rationale.rank is not None:
        places = {index: place for place, tie in enumerate(rationale.rank, start=1) for index in tie}
        table["ranked"] = pd.array([places.get(index) for index in table.index], "Int64")
    return table
