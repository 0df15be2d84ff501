"""One verdict from the logits of a text's windows."""

from dataclasses import dataclass

import numpy as np

from whyword.arrays import Floats
from whyword.methods.normalise import ranks


@dataclass(frozen=True)
class MeanPooling:
    """The windows' logits, averaged by their lengths."""

    token_shares: Floats
    """[windows]. They add up to 1."""

    def pool(self, logits: Floats) -> Floats:
        """[..., windows, labels] to [..., labels]."""
        return np.asarray(self.token_shares @ logits)

    def weights(self, logits: Floats, label: int) -> Floats:
        """How much each window's words count for the label, [windows], given the `logits`, [windows, labels]."""
        return self.token_shares


@dataclass(frozen=True)
class MaxPooling:
    """The surest window decides. An output that has no rivals takes the window in which it is highest."""

    has_rivals: bool

    def pool(self, logits: Floats) -> Floats:
        """[..., windows, labels] to [..., labels]."""
        if not self.has_rivals:
            return np.asarray(logits.max(axis=-2))
        surest = _sureness(logits).argmax(axis=-1)
        return np.take_along_axis(logits, surest[..., None, None], axis=-2)[..., 0, :]

    def weights(self, logits: Floats, label: int) -> Floats:
        """The k-th surest window counts 1/k: the chance that it comes before all surer ones in a random order.

        That is when it would decide, as the Shapley value sees it. So the words of the other windows keep a score.
        """
        sureness = _sureness(logits) if self.has_rivals else logits[:, label]
        return 1 / ranks(sureness)


Pooling = MeanPooling | MaxPooling


def _sureness(logits: Floats) -> Floats:
    """The log-odds of the most likely label, [...], from logits, [..., labels]."""
    ascending = np.sort(logits, axis=-1)
    of_rivals = np.logaddexp.reduce(ascending[..., :-1], axis=-1)
    return np.asarray(ascending[..., -1] - of_rivals)
