"""Editing the studied texts with a phrase, and in the same way with control words."""

import math
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

from whyword.evaluation.debugging.outcomes import Answer
from whyword.evaluation.debugging.report import Flip
from whyword.evaluation.debugging.trials import Trial
from whyword.text.phrases import Phrase, SplitPassage, with_phrase, without_phrases
from whyword.text.vocabulary import control_words, frequency_distance
from whyword.text.words import Passage, is_punctuation
from whyword.workflows.debugging.predictor import Predictor
from whyword.workflows.debugging.study import StudiedText, Study
from whyword.workflows.debugging.table import digest_of

_CONTROL_POOL = 100
_FREQUENCY_STEP = 8
"""Phrases whose counts round to the same power of this share their inserted controls, and so the model's calls."""
_MOST_EXAMPLES = 5


@dataclass(frozen=True)
class Edit:
    """One text after one edit, and what the model then says."""

    kind: Literal["deleted", "inserted"]
    index: int
    text: StudiedText
    edited: Passage
    answer: Answer
    control_answers: Sequence[Answer] = ()

    def trial(self, is_hit: Callable[[StudiedText, Answer], bool]) -> Trial:
        return Trial(is_hit(self.text, self.answer), [is_hit(self.text, answer) for answer in self.control_answers])


class Editor:
    """Texts are named by their indices in the study. One that an edit leaves blank is passed over."""

    def __init__(self, study: Study, predictor: Predictor, *, seed: int) -> None:
        self.strong_words: set[str] = set()
        """Those that are known to move the model, and so serve as no control."""
        self._study = study
        self._predictor = predictor
        self._seed = seed
        self._asked: set[bytes] = set()
        self._inserted_controls: dict[tuple[int, int], list[Phrase]] = {}

    @property
    def edit_count(self) -> int:
        """How many distinct edited texts the model has been asked about."""
        return len(self._asked)

    def delete(self, phrase: Phrase, indices: Iterable[int]) -> list[Edit]:
        """Delete every place of the phrase."""
        edited = {index: without_phrases(self._passage(index), [phrase]) for index in indices}
        return self._edits("deleted", edited)

    def insert(self, phrase: Phrase, indices: Iterable[int]) -> list[Edit]:
        """Each text has one random gap, which takes every phrase and every control."""
        return self._edits("inserted", {index: self._with(phrase, index) for index in indices})

    def with_controls(
        self, edits: Sequence[Edit], phrase: Phrase, *, count: int, how_many: Mapping[int, int]
    ) -> list[Edit]:
        """The same edits, each also made with control words that stand in about `count` texts, as the phrase does.

        `how_many` has the number of controls for each text that is to have any.
        """
        make = {"deleted": self._deleting_others, "inserted": self._inserting_others}
        controlled = [make[edit.kind](edit.index, phrase, count, how_many.get(edit.index, 0)) for edit in edits]
        answers = self._ask([passage for passages in controlled for passage in passages])
        return [
            replace(edit, control_answers=list(filter(None, map(answers.get, passages))))
            for edit, passages in zip(edits, controlled, strict=True)
        ]

    def _deleting_others(self, index: int, phrase: Phrase, count: int, how_many: int) -> list[Passage]:
        """The text without as many other words in a row, each time those that are nearest in frequency."""
        if not how_many:
            return []
        text = self._study.texts[index]
        split = SplitPassage.of(text.row.passage)
        barred = self.strong_words.union(phrase.words)
        text_counts = self._study.vocabulary.text_counts
        starts = {
            words: start
            for start, words in text.runs(len(phrase.words))
            if barred.isdisjoint(words) and not all(map(is_punctuation, words))
        }
        nearest = sorted(starts, key=lambda words: frequency_distance(min(map(text_counts.__getitem__, words)), count))
        passages = []
        for words in nearest[:how_many]:
            if stretch := split.stretch(starts[words], len(words)):
                passages.append(without_phrases(split.passage, [Phrase(stretch.text(split.passage), words)]))
        return passages

    def _inserting_others(self, index: int, phrase: Phrase, count: int, how_many: int) -> list[Passage]:
        pool = self._control_pool(count, len(phrase.words))
        first = index * how_many % max(1, len(pool))
        others = [other for other in pool[first:] + pool[:first] if set(other.words).isdisjoint(phrase.words)]
        return [self._with(other, index) for other in others[:how_many]]

    def _control_pool(self, count: int, length: int) -> list[Phrase]:
        rounded = _FREQUENCY_STEP ** round(math.log(max(count, 1), _FREQUENCY_STEP))
        if (rounded, length) not in self._inserted_controls:
            self._inserted_controls[rounded, length] = control_words(
                self._study.vocabulary,
                count=rounded,
                how_many=_CONTROL_POOL,
                length=length,
                excluded=[Phrase(word, (word,)) for word in self.strong_words],
                seed=self._seed,
            )
        return self._inserted_controls[rounded, length]

    def _with(self, phrase: Phrase, index: int) -> Passage:
        place = random.Random(f"{self._seed} {index}").random()
        return with_phrase(self._passage(index), phrase, place)

    def _passage(self, index: int) -> Passage:
        return self._study.texts[index].row.passage

    def _edits(self, kind: Literal["deleted", "inserted"], edited: dict[int, Passage]) -> list[Edit]:
        answers = self._ask(list(edited.values()))
        edits = []
        for index, passage in edited.items():
            if answer := answers[passage]:
                edits.append(Edit(kind, index, self._study.texts[index], passage, answer))
        return edits

    def _ask(self, passages: Sequence[Passage]) -> dict[Passage, Answer | None]:
        self._asked.update(map(digest_of, passages))
        return dict(zip(passages, self._predictor.answers(passages), strict=True))


def examples_of(flipping_edits: Iterable[Edit], labels: Sequence[str]) -> list[Flip]:
    """The first few, with their labels in the model's order."""
    return [
        Flip(
            place=edit.text.row.place,
            edit=edit.kind,
            texts=list(edit.text.row.passage),
            edited=list(edit.edited),
            gold=None if edit.text.row.gold is None else sorted(edit.text.row.gold),
            before=[label for label in labels if label in edit.text.answer.chosen],
            after=[label for label in labels if label in edit.answer.chosen],
        )
        for edit in islice(flipping_edits, _MOST_EXAMPLES)
    ]
