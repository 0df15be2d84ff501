"""The old model and the new one, on rows that the repair did not train on."""

import logging
import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import whyword
from whyword.evaluation.statistics import Estimate, proportion
from whyword.text.masking import delete
from whyword.text.phrases import Phrase, with_phrase
from whyword.text.vocabulary import Vocabulary, control_words
from whyword.text.words import Passage
from whyword_training.repair.answers import predictions_of
from whyword_training.repair.edits import IgnoredPhrases, has_words
from whyword_training.repair.rows import RepairRow

log = logging.getLogger("whyword")

_CONTROL_WORDS = 20
_INSERTIONS_OF_ALL_PHRASES = 2000
_FEWEST_INSERTIONS_A_PHRASE = 100

Answer = frozenset[str]
"""A model's label for a text, or a multi-label model's labels."""


@dataclass(frozen=True)
class OldAndNew:
    """A share of the held-out texts, from 0 to 1, for each model."""

    old: Estimate
    new: Estimate


@dataclass(frozen=True)
class Insertion:
    """How often a phrase changes the answer when it is put into a neutral text."""

    phrase: str
    flips: OldAndNew
    control_flips: OldAndNew | None
    """The same for other words of like frequency, at the same places."""


@dataclass(frozen=True)
class Comparison:
    """A figure is None if no held-out row can give it. A text with several labels must get exactly those."""

    rows: int
    accuracy: OldAndNew | None
    neutral_accuracy: OldAndNew | None
    """With the ignored phrases deleted."""
    agreement: Estimate | None
    """How often the two models give a neutral text one answer."""
    insertions: list[Insertion]
    flips_without_rationale: OldAndNew | None
    """How often deleting the marked words changes the answer. A model that attends to them has more."""
    flips_with_rationale_alone: OldAndNew | None
    """How often deleting all other words does. Such a model has fewer."""


def compare(
    old: whyword.Model,
    new: whyword.Model,
    rows: Sequence[RepairRow],
    *,
    ignored: IgnoredPhrases,
    vocabulary: Vocabulary,
    seed: int,
) -> Comparison:
    """`vocabulary` is that of the whole table, from which the control words are drawn."""
    models = _BothModels(old, new)
    neutral_rows = [RepairRow(ignored.deleted_from(row.passage), row.gold) for row in rows]
    neutral_rows = [row for row in neutral_rows if has_words(row.passage)]
    neutral = [row.passage for row in neutral_rows]
    marked_rows = [row for row in rows if row.marked]
    marked_passages = [row.passage for row in marked_rows]
    insertion = partial(_insertion, models, neutral, ignored=ignored, vocabulary=vocabulary, seed=seed)
    if models.has_one_answer_left([row.passage for row in rows], neutral):
        log.warning(
            "The new model gives all held-out texts one answer, so the old one may have learnt nothing but the "
            "shortcut; give labels and more --epochs, or train anew on the table that --table-only writes"
        )
    return Comparison(
        rows=len(rows),
        accuracy=models.accuracy(rows),
        neutral_accuracy=models.accuracy(neutral_rows) if ignored.phrases else None,
        agreement=models.agreement(neutral),
        insertions=list(filter(None, map(insertion, ignored.phrases))),
        flips_without_rationale=models.flips(marked_passages, [delete(row.passage, row.marked) for row in marked_rows]),
        flips_with_rationale_alone=models.flips(marked_passages, [row.rationale_alone() for row in marked_rows]),
    )


class _BothModels:
    """Neither is asked twice about one passage."""

    def __init__(self, old: whyword.Model, new: whyword.Model) -> None:
        self._models = (old, new)
        self._known: tuple[dict[Passage, Answer], ...] = ({}, {})

    def accuracy(self, rows: Sequence[RepairRow]) -> OldAndNew | None:
        labelled = [row for row in rows if row.gold is not None]
        golds = [row.gold for row in labelled]
        old, new = self._answers([row.passage for row in labelled])
        return _shares(_are_equal(old, golds), _are_equal(new, golds))

    def agreement(self, passages: Sequence[Passage]) -> Estimate | None:
        return proportion(_are_equal(*self._answers(passages)))

    def has_one_answer_left(self, passages: Sequence[Passage], neutral: Sequence[Passage]) -> bool:
        """Whether the old model told the passages apart, and the new one does not tell the neutral ones apart."""
        old, _ = self._answers(passages)
        _, new = self._answers(neutral)
        return len(set(old)) > 1 and len(set(new)) == 1

    def flips(self, passages: Sequence[Passage], edited: Sequence[Passage]) -> OldAndNew | None:
        """How often a passage and its edit get different answers. An edit that leaves no word is passed over."""
        kept = [index for index, passage in enumerate(edited) if has_words(passage)]
        before = self._answers([passages[index] for index in kept])
        after = self._answers([edited[index] for index in kept])
        old, new = ([not same for same in _are_equal(*answers)] for answers in zip(before, after, strict=True))
        return _shares(old, new)

    def _answers(self, passages: Sequence[Passage]) -> list[list[Answer]]:
        """The old model's, and the new one's."""
        for model, known in zip(self._models, self._known, strict=True):
            unknown = [passage for passage in passages if passage not in known]
            for passage, prediction in zip(unknown, predictions_of(model, unknown, "Comparing"), strict=True):
                known[passage] = frozenset(prediction.chosen_labels())
        return [[known[passage] for passage in passages] for known in self._known]


def _insertion(
    models: _BothModels,
    neutral: Sequence[Passage],
    phrase: Phrase,
    *,
    ignored: IgnoredPhrases,
    vocabulary: Vocabulary,
    seed: int,
) -> Insertion | None:
    generator = random.Random(seed)
    most_texts = max(_FEWEST_INSERTIONS_A_PHRASE, _INSERTIONS_OF_ALL_PHRASES // len(ignored.phrases))
    passages = generator.sample(neutral, min(most_texts, len(neutral)))
    places = [generator.random() for _ in passages]

    def flips_by(phrases: Sequence[Phrase]) -> OldAndNew | None:
        """The phrases take turns."""
        edited = [
            with_phrase(passage, phrases[index % len(phrases)], places[index]) for index, passage in enumerate(passages)
        ]
        return models.flips(passages, edited)

    controls = control_words(
        vocabulary,
        count=ignored.text_counts[phrase],
        how_many=_CONTROL_WORDS,
        length=len(phrase.words),
        excluded=ignored.phrases,
        seed=seed,
    )
    flips = flips_by([phrase])
    if flips is None:
        return None
    return Insertion(phrase.text, flips, flips_by(controls) if controls else None)


def _are_equal(some: Sequence[object], others: Sequence[object]) -> list[bool]:
    return [one == other for one, other in zip(some, others, strict=True)]


def _shares(old_hits: Sequence[bool], new_hits: Sequence[bool]) -> OldAndNew | None:
    old = proportion(old_hits)
    new = proportion(new_hits)
    return OldAndNew(old, new) if old and new else None
