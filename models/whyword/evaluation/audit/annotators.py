"""How far the people who marked the same texts agree with each other."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from whyword.evaluation.audit.report import Annotators


class _Marks(NamedTuple):
    """One person's span in one text. Bit `i` of `bits` is set if they marked word `i`, which takes little memory."""

    bits: int
    word_count: int


@dataclass
class _PairCounts:
    """Of the words that two people both saw."""

    words: int = 0
    marked_by_first: int = 0
    marked_by_second: int = 0
    disagreements: int = 0

    def kappa(self) -> float | None:
        """Cohen's κ. None if they could not have disagreed, as when both marked every word."""
        first_alone = self.marked_by_first * (self.words - self.marked_by_second)
        second_alone = self.marked_by_second * (self.words - self.marked_by_first)
        disagreements_by_chance = (first_alone + second_alone) / self.words
        return 1 - self.disagreements / disagreements_by_chance if disagreements_by_chance else None


class AnnotatorSpans:
    """The spans of one group's texts, by annotator."""

    def __init__(self) -> None:
        self._marks_by_text: defaultdict[int, dict[str, _Marks]] = defaultdict(dict)

    def add(self, text: int, annotator: str, span: list[int], word_count: int) -> None:
        """Note one person's span. It replaces an earlier one of theirs for that text."""
        bits = sum(1 << index for index in set(span))
        self._marks_by_text[text][annotator] = _Marks(bits, word_count)

    def agreement(self) -> Annotators | None:
        """The mean over pairs of people, weighed by their words. None if no text has the spans of two."""
        counts_by_pair: defaultdict[tuple[str, str], _PairCounts] = defaultdict(_PairCounts)
        shared_texts = set()
        for text, marks_by_annotator in self._marks_by_text.items():
            for pair in combinations(sorted(marks_by_annotator), 2):
                first, second = (marks_by_annotator[annotator] for annotator in pair)
                if first.word_count != second.word_count:
                    continue
                counts = counts_by_pair[pair]
                counts.words += first.word_count
                counts.marked_by_first += first.bits.bit_count()
                counts.marked_by_second += second.bits.bit_count()
                counts.disagreements += (first.bits ^ second.bits).bit_count()
                shared_texts.add(text)
        if not shared_texts:
            return None

        kappas = []
        weights = []
        for counts in counts_by_pair.values():
            kappa = counts.kappa()
            if kappa is not None:
                kappas.append(kappa)
                weights.append(counts.words)
        disagreements = sum(counts.disagreements for counts in counts_by_pair.values())
        word_count = sum(counts.words for counts in counts_by_pair.values())
        return Annotators(
            texts=len(shared_texts),
            kappa=float(np.average(kappas, weights=weights)) if kappas else None,
            accuracy=1 - disagreements / word_count,
        )
