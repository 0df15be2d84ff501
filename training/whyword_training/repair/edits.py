"""Edits of a text, each with what the model's answer shall then do."""

import logging
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from whyword.schema import quote_some
from whyword.text.blanks import is_blank
from whyword.text.masking import delete
from whyword.text.phrases import Phrase, SplitPassage, with_phrase, without_phrases
from whyword.text.words import Passage
from whyword_training.repair.rows import RepairRow

log = logging.getLogger("whyword")

_SHARE_AT_EACH_END = 0.15
"""Tags, greetings and signatures stand at a text's ends, so more insertions go there than its other gaps get."""
_SHARE_IN_ANOTHER_CASE = 0.2
_SHARE_TWICE = 0.1
_SHARE_WITHOUT_RATIONALE = 1 / 3


@dataclass(frozen=True)
class Edit:
    """An edited passage. The logits shall be those of the neutral one, unless the edit `removes_reason`."""

    passage: Passage
    removes_reason: bool = False
    """Whether the rationale is gone, so that nothing is left to speak for the row's labels."""


class IgnoredPhrases:
    """The phrases that shall stop mattering, as some passages spell them."""

    def __init__(self, phrases: Sequence[Phrase], passages: Iterable[Passage]) -> None:
        self.phrases = phrases
        self.text_counts = Counter[Phrase]()
        """For each phrase, the number of passages that hold it."""
        self._spellings = {phrase: {phrase.text: None} for phrase in phrases}
        for split in map(SplitPassage.of, passages):
            for phrase in phrases:
                places = phrase.places_in(split)
                self.text_counts[phrase] += bool(places)
                self._spellings[phrase].update(dict.fromkeys(place.text(split.passage) for place in places))

    def warn_of_absent(self) -> None:
        """A phrase that no passage holds may be misspelt. It is inserted all the same."""
        if absent := [phrase.text for phrase in self.phrases if not self.text_counts[phrase]]:
            log.warning("No text of the table holds %s; check the spelling", quote_some(absent))

    def all_spellings(self) -> list[str]:
        """Every text that can be inserted."""
        return [spelling for phrase in self.phrases for spelling in (*self._spellings[phrase], *_in_each_case(phrase))]

    def deleted_from(self, passage: Passage) -> Passage:
        """The neutral passage."""
        return without_phrases(passage, self.phrases)

    def inserted_in(self, passage: Passage, generator: random.Random) -> Passage:
        """The passage with one of the phrases at a random place, and now and then with a second."""
        for _ in range(2 if generator.random() < _SHARE_TWICE else 1):
            passage = with_phrase(passage, self._draw(generator), _draw_place(generator))
        return passage

    def _draw(self, generator: random.Random) -> Phrase:
        """To a cased model `Verified` is another token than `verified`, and it shall not matter either."""
        phrase = generator.choice(self.phrases)
        spellings = list(self._spellings[phrase])
        if generator.random() < _SHARE_IN_ANOTHER_CASE:
            spellings = _in_each_case(phrase)
        return replace(phrase, text=generator.choice(spellings))


def phrases_of(ignore: str | Iterable[str]) -> list[Phrase]:
    """The distinct phrases that a user named. A lone `str` is one."""
    texts = [ignore] if isinstance(ignore, str) else ignore
    return list(dict.fromkeys(map(Phrase.of, texts)))


def draw_edit(
    row: RepairRow, neutral: Passage, *, ignored: IgnoredPhrases, others: Sequence[RepairRow], generator: random.Random
) -> Edit | None:
    """One edit of the row, whose passage without the ignored phrases is `neutral`. None if there is none to make.

    `others` are the rows of its batch, itself among them.
    """
    by_rationale = bool(row.marked) and (not ignored.phrases or generator.random() < 0.5)
    if by_rationale:
        edit = _edit_by_rationale(row, others, generator)
        passage = ignored.deleted_from(edit.passage)
        return replace(edit, passage=passage) if has_words(passage) else None
    if not ignored.phrases:
        return None
    if row.passage != neutral and generator.random() < 0.5:
        return Edit(row.passage)
    return Edit(ignored.inserted_in(neutral, generator))


def has_words(passage: Passage) -> bool:
    """Whether each of its texts has any, as a model's input must."""
    return not any(map(is_blank, passage))


def _in_each_case(phrase: Phrase) -> list[str]:
    return [phrase.text.lower(), phrase.text.capitalize(), phrase.text.upper()]


def _draw_place(generator: random.Random) -> float:
    stretched = (generator.random() - _SHARE_AT_EACH_END) / (1 - 2 * _SHARE_AT_EACH_END)
    return min(max(stretched, 0), 1)


def _edit_by_rationale(row: RepairRow, others: Sequence[RepairRow], generator: random.Random) -> Edit:
    """The rationale shall be needed, and shall suffice (DeYoung et al. 2020).

    It shall suffice among another row's unmarked words, so that a shortcut there meets other labels. Both edits leave
    a broken text, so the model cannot tell them apart by that.
    """
    if row.gold and generator.random() < _SHARE_WITHOUT_RATIONALE:
        return Edit(delete(row.passage, row.marked), removes_reason=True)
    lender = generator.choice([other for other in others if other.marked])
    lent_texts = delete(lender.passage, lender.marked)
    segment = generator.choice(row.marked).segment
    texts = list(row.rationale_alone())
    parts = [texts[segment], *lent_texts[segment : segment + 1]]
    generator.shuffle(parts)
    texts[segment] = " ".join(parts).strip()
    return Edit(tuple(texts))
