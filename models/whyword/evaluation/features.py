"""What a calibrator sees of each word. Stored weights depend on these columns, so they are part of its format."""

from collections.abc import Sequence

import numpy as np

from whyword.arrays import Floats
from whyword.backends.onnx.engine import Trace


def word_features(words: Sequence[str], scores: Floats, trace: Trace | None, shares: Floats) -> Floats:
    """[words, features]: signals of importance, those of both neighbours, and the word's shape.

    With a trace the signals are LRP's relevance and sensitivity at four layers, and else the method's `scores`.
    `shares`, [words, tokens], is how much of each token belongs to each word.
    """
    if trace is None:
        signals = _signed(scores[:, None])
    else:
        count = trace.relevance.shape[1]
        layers = [0, count // 3, 2 * count // 3, count - 1]
        sensitivity = shares @ trace.sensitivity[:, layers]
        per_token = sensitivity / shares.sum(axis=1, keepdims=True).clip(1e-9)
        signals = np.c_[
            _signed(shares @ trace.relevance[:, layers]), np.log(_scaled(sensitivity) + 1e-3), _scaled(per_token)
        ]
    form = np.array([(np.log(min(len(word), 30)), not any(map(str.isalnum, word))) for word in words])
    shape = [
        (min(len(word), 4) / 4, word[0].isupper() and index > 0, index / len(words), index == 0)
        for index, word in enumerate(words)
    ]
    length = np.full(len(words), np.log(min(len(words), 50)))  # Nothing is known of far longer texts.
    own = np.c_[signals, form]
    edge = np.zeros_like(own[:1])
    features: Floats = np.c_[own, np.r_[edge, own[:-1]], np.r_[own[1:], edge], shape, length]
    return features


def _scaled(values: Floats) -> Floats:
    """Each column over its largest size in the text."""
    scaled: Floats = values / np.abs(values).max(axis=0).clip(1e-12)
    return scaled


def _signed(values: Floats) -> Floats:
    return np.column_stack([np.sqrt(np.abs(_scaled(values))), _scaled(values)])
