"""The texts in which words are sought, with the model's answers and an index of their words and phrases."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from whyword.evaluation.debugging.outcomes import Answer
from whyword.schema import ModelInfo
from whyword.text.phrases import Phrase, SplitPassage
from whyword.text.scripts import script_of
from whyword.text.vocabulary import Vocabulary
from whyword.text.words import is_punctuation
from whyword.workflows.debugging.table import DebugRow

Words = tuple[str, ...]
"""Folded words in a row."""

FEWEST_HOLDERS = 3
_LONGEST_PHRASE = 4
_LEAST_TIMES_CHANCE = 3
"""How much more often a phrase's words must stand together than they would by chance."""
_SHARE_THAT_ABSORBS = 0.8
"""If so many of a word's texts have it in one fixed phrase, only the phrase is sought."""
_SHARE_THAT_FIXES = 0.5
_TEXTS_READ_FOR_A_SPELLING = 15


class Claim(NamedTuple):
    """What a word may speak for: a label or, in a multi-label model, a label's absence."""

    label: str
    against: bool = False

    def holds(self, labels: frozenset[str]) -> bool:
        return (self.label in labels) != self.against


@dataclass(frozen=True)
class StudiedText:
    row: DebugRow
    answer: Answer
    words: Words
    language: str | None
    """Or else its script."""
    second_starts: int
    """The index of the first word of a pair's second text. In a single text, the number of its words."""

    def runs(self, length: int) -> Iterator[tuple[int, Words]]:
        """Each stretch of so many words within one text, with the index of its first."""
        for first, stop in ((0, self.second_starts), (self.second_starts, len(self.words))):
            for start in range(first, stop - length + 1):
                yield start, self.words[start : start + length]


class Study:
    """`texts` are in the sample's order, and so is every list of them."""

    def __init__(self, answered: Sequence[tuple[DebugRow, Answer]], model: ModelInfo) -> None:
        self.model = model
        self._places_of_labels = {label: place for place, label in enumerate(model.labels)}
        self.vocabulary = Vocabulary()
        self.texts: list[StudiedText] = []
        for row, answer in answered:
            split = SplitPassage.of(row.passage)
            self.vocabulary.add(split)
            first_length = sum(span.segment == 0 for span in split.spans)
            language = row.language or script_of(row.passage)
            self.texts.append(StudiedText(row, answer, split.words, language, first_length))
        self.holders = self._index()
        """For each word and phrase that is worth seeking, the indices of the texts that hold it."""

    @property
    def claims(self) -> list[Claim]:
        directions = (False, True) if self.model.multi_label else (False,)
        return [Claim(label, against) for against in directions for label in self.model.labels]

    @property
    def lengths(self) -> range:
        """Of the phrases in `holders`, in words."""
        return range(1, _LONGEST_PHRASE + 1)

    def is_wrong(self, text: StudiedText, claim: Claim, answer: Answer | None = None) -> bool | None:
        """Of the text's own answer, or of that for an edit of it. None without a gold label.

        A multi-label model is judged on the claim's label alone.
        """
        chosen = (answer or text.answer).chosen
        if text.row.gold is None:
            return None
        if self.model.multi_label:
            return claim.holds(chosen) != claim.holds(text.row.gold)
        return chosen.isdisjoint(text.row.gold)

    def probability(self, claim: Claim, answer: Answer) -> float:
        of_label = answer.probabilities[self._places_of_labels[claim.label]]
        return 1 - of_label if claim.against else of_label

    def holding(self, phrase: Phrase) -> list[int]:
        """The indices of the texts that hold one of the phrases in `holders`, as a word or by its letters."""
        holders = self.holders[phrase.words]
        if not phrase.is_found_by_letters:
            return holders
        by_letters = [index for index, text in enumerate(self.texts) if phrase.text in "\n".join(text.row.passage)]
        return sorted({*holders, *by_letters})

    def is_fixed(self, words: Words, count: int) -> bool:
        """Whether the words of a phrase that so many texts hold seldom stand apart. "is ugly" is not fixed."""
        return all(count >= _SHARE_THAT_FIXES * self.vocabulary.text_counts[word] for word in words)

    def lacking(self, holders: Sequence[int]) -> list[int]:
        """The indices of all other texts. Those in a language of the holders come first."""
        languages = {self.texts[index].language for index in holders}
        others = sorted(set(range(len(self.texts))).difference(holders))
        return sorted(others, key=lambda index: self.texts[index].language not in languages)

    def spelled(self, words: Words) -> Phrase:
        """One of the phrases in `holders`, as it is most often written."""
        spellings = Counter[str]()
        for index in self.holders[words][:_TEXTS_READ_FOR_A_SPELLING]:
            split = SplitPassage.of(self.texts[index].row.passage)
            spellings.update(" ".join(place.text(split.passage).split()) for place in split.places_of(words))
        ((commonest, _),) = spellings.most_common(1)
        return Phrase(commonest, words)

    def _index(self) -> dict[Words, list[int]]:
        """A phrase is counted only if both of its parts that are one word shorter were frequent."""
        index: dict[Words, list[int]] = {}
        word_total = sum(len(text.words) for text in self.texts)
        occurrences = Counter[Words]()
        shorter: dict[Words, list[int]] = {}
        for length in self.lengths:
            frequent = self._frequent(length, shorter, occurrences)
            for words, holders in frequent.items():
                if length == 1:
                    index[words] = holders
                    continue
                by_chance = occurrences[words[:-1]] * occurrences[words[-1:]] / word_total
                if occurrences[words] < _LEAST_TIMES_CHANCE * by_chance:
                    continue
                index[words] = holders
                is_fixed = self.is_fixed(words, len(holders))
                for part in (words[:-1], words[1:]):
                    if is_fixed and len(holders) >= _SHARE_THAT_ABSORBS * len(shorter[part]):
                        index.pop(part, None)
            shorter = {words: holders for words, holders in frequent.items() if not is_punctuation(words[0])}
        return index

    def _frequent(
        self, length: int, shorter: dict[Words, list[int]], occurrences: Counter[Words]
    ) -> dict[Words, list[int]]:
        """The runs of that length that enough texts hold. Their occurrences are added to `occurrences`."""
        holders = defaultdict[Words, list[int]](list)
        for index, text in enumerate(self.texts):
            runs = [run for _, run in text.runs(length) if length == 1 or (run[:-1] in shorter and run[1:] in shorter)]
            occurrences.update(runs)
            for run in dict.fromkeys(runs):
                holders[run].append(index)
        return {run: indices for run, indices in holders.items() if len(indices) >= FEWEST_HOLDERS}
