"""What a calibrator sees of each word. Stored weights depend on these columns, so they are part of its format."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whyword.arrays import Floats

# Lengths are capped, since the texts that a calibrator is fitted to say nothing of far longer ones.
_LONGEST_WORD = 30
_LONGEST_SHORT_WORD = 4
_LONGEST_TEXT = 50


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
    signals = _trace_signals(evidence) if isinstance(evidence, WordTrace) else _size_and_sign(evidence[:, None])
    log_lengths = np.log([min(len(word), _LONGEST_WORD) for word in words])
    is_punctuation = [not any(map(str.isalnum, word)) for word in words]
    of_the_word = np.column_stack([signals, log_lengths, is_punctuation])

    no_neighbour = np.zeros_like(of_the_word[:1])
    of_the_previous = np.concatenate([no_neighbour, of_the_word[:-1]])
    of_the_next = np.concatenate([of_the_word[1:], no_neighbour])

    indices = np.arange(len(words))
    short_lengths = [min(len(word), _LONGEST_SHORT_WORD) / _LONGEST_SHORT_WORD for word in words]
    is_capitalised_midway = [word[0].isupper() and index > 0 for index, word in enumerate(words)]
    positions = indices / len(words)
    is_first = indices == 0
    log_text_length = np.full(len(words), np.log(min(len(words), _LONGEST_TEXT)))
    shape = np.column_stack([short_lengths, is_capitalised_midway, positions, is_first, log_text_length])
    return np.column_stack([of_the_word, of_the_previous, of_the_next, shape])


def _trace_signals(trace: WordTrace) -> Floats:
    layer_count = trace.relevance.shape[1]
    layers = [0, layer_count // 3, 2 * layer_count // 3, layer_count - 1]
    relevance = _size_and_sign(trace.relevance[:, layers])
    sensitivity = trace.sensitivity[:, layers]
    log_sensitivity = np.log(_scaled(sensitivity) + 1e-3)
    sensitivity_per_token = sensitivity / trace.tokens[:, None].clip(1e-9)
    return np.column_stack([relevance, log_sensitivity, _scaled(sensitivity_per_token)])


def _scaled(values: Floats) -> Floats:
    """Each column over its largest size in the text."""
    scaled: Floats = values / np.abs(values).max(axis=0).clip(1e-12)
    return scaled


def _size_and_sign(values: Floats) -> Floats:
    """Twice the columns: the roots of the scaled values' sizes, and then the scaled values with their signs."""
    scaled = _scaled(values)
    return np.column_stack([np.sqrt(np.abs(scaled)), scaled])
