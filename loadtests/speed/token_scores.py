"""A peer's scores of tokens, as scores of our words."""

from typing import NamedTuple

import numpy as np

import whyword
from loadtests.loaded import backend_of
from whyword.arrays import Floats
from whyword.text.shares import token_shares, visible_places
from whyword.text.words import split_words


class TokenScores(NamedTuple):
    """A score for each token of a row, control tokens included, that is for the predicted label."""

    ids: list[int]
    scores: list[float]

    def by_word(self, model: whyword.Model, text: str) -> Floats:
        """[words], summed as our own gradient methods sum them."""
        tokens = backend_of(model).tokens
        passage = (text,)
        (row,) = tokens.rows([passage])
        if list(row.ids) != self.ids:
            raise ValueError(f"the peer read other tokens than {model.name} does in {text!r}")
        places = visible_places(passage, tokens.encode(passage).places)
        shares = token_shares(split_words(passage), places)
        return np.asarray(shares @ self.scores)
