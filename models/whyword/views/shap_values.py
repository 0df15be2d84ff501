"""An explanation as a `shap.Explanation`, for shap's own plots."""

from __future__ import annotations

import html
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import shap

if TYPE_CHECKING:
    from whyword.schema import Explanation


def shap_values(explanation: Explanation) -> shap.Explanation:
    """One value for each word that the model read.

    The text plot joins `data`. The bar and waterfall plots label a word "`display_data` = `feature_names`", which
    here is its index and its text. The label has no name, since shap cannot slice an explanation with one output name.
    """
    read = {index: word for index, word in enumerate(explanation.words) if word.score is not None}
    words = list(read.values())
    pieces = _pieces(explanation)
    scores = np.array([word.score for word in words])
    errors = np.array([word.error or 0 for word in words])
    error_bars = {"error_std": errors, "lower_bounds": scores - errors, "upper_bounds": scores + errors}
    return shap.Explanation(
        scores,
        base_values=np.float64(explanation.base_value),
        data=np.array([_literal(pieces[index]) for index in read], object),
        display_data=np.array(list(read)),
        # Matplotlib reads what lies between two dollar signs as a formula.
        feature_names=[word.text.replace("$", r"\$") for word in words],
        **(error_bars if errors.any() else {}),
    )


def _pieces(explanation: Explanation) -> list[str]:
    """Each word with what follows it, up to the next. The texts of a pair are a blank apart."""
    whole = " ".join(filter(None, (explanation.text, explanation.text_pair)))
    start_of_pair = len(explanation.text) + 1
    starts = [word.start + word.segment * start_of_pair for word in explanation.words]
    return [whole[start:end] for start, end in pairwise([0, *starts[1:], len(whole)])]


def _literal(piece: str) -> str:
    """The text plot escapes angle brackets but no ampersand, so a typed `&lt;` would turn into `<`."""
    return piece if html.unescape(piece) == piece else piece.replace("&", "&amp;")
