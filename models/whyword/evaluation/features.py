"""What a calibrator sees of each word. Stored weights depend on these columns, so they are part of its format."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whyword.arrays import Floats


@dataclass(frozen=True)
class WordTrace:
    """A pass through the LRP graph, summed over each word's tokens."""

    relevance: Floats
    """[words, layers]."""
    sensitivity: Floats
    """[words, layers]."""
    tokens: Floats
    """How many tokens each word has, [words]."""


def word_features(words: Sequence[str], evidence: WordTrace | Floats) -> Floats:
    """[words, features]: signals of importance, those of both neighbours, and the word's shape.

    From a trace the signals are LRP's relevance and sensitivity at four layers. Otherwise they are a method's scores.
    """
    signals = _trace_signals(evidence) if isinstance(evidence, WordTrace) else _signed(evidence[:, None])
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


def _trace_signals(trace: WordTrace) -> Floats:
    count = trace.relevance.shape[1]
    layers = [0, count // 3, 2 * count // 3, count - 1]
    sensitivity = trace.sensitivity[:, layers]
    per_token = sensitivity / trace.tokens[:, None].clip(1e-9)
    relevance = _signed(trace.relevance[:, layers])
    return np.column_stack([relevance, np.log(_scaled(sensitivity) + 1e-3), _scaled(per_token)])


def _scaled(values: Floats) -> Floats:
    """Each column over its largest size in the text."""
    scaled: Floats = values / np.abs(values).max(axis=0).clip(1e-12)
    return scaled


def _signed(values: Floats) -> Floats:
    return np.column_stack([np.sqrt(np.abs(_scaled(values))), _scaled(values)])
