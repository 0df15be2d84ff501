"""The old results' texts among the new ones, and what the old measured on them that the new do not."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from whyword.arrays import Floats
from whyword.evaluation.audit import wording
from whyword.evaluation.audit.corpus import TalliedResults
from whyword.evaluation.audit.tally import GroupTally


class _Measure(NamedTuple):
    """A column that the new results must not lose, its name in a sentence, and what a row needs to have it."""

    column: str
    name: str
    need: str


_MEASURES = (
    _Measure("accuracy", "accuracy", "a gold label that the model knows"),
    _Measure("roc_auc", "ROC AUC", "a rationale's span"),
    _Measure("rbo_ext", "RBO_EXT", "a rationale's rank"),
    _Measure("top_words.sufficiency", "faithfulness", "--faithfulness"),
)


class MatchedGroup(NamedTuple):
    """One method and language in both results. `old_texts` and `new_texts` index the texts that they share."""

    old: GroupTally
    new: GroupTally
    old_texts: list[int]
    new_texts: list[int]

    def columns(self, name: str) -> tuple[Floats, Floats]:
        """The old and the new values, each [shared texts]."""
        return self.old.column(name)[self.old_texts], self.new.column(name)[self.new_texts]


def match(old: GroupTally, new: GroupTally) -> MatchedGroup:
    """Texts are matched by their content, whatever their ids. Texts with the same content are matched in order."""
    unmatched_by_content: dict[int, list[int]] = {}
    for text in reversed(range(len(new.contents))):  # So that `pop` gives the first.
        unmatched_by_content.setdefault(new.contents[text], []).append(text)
    old_texts = []
    new_texts = []
    for text, content in enumerate(old.contents):
        if unmatched_by_content.get(content):
            old_texts.append(text)
            new_texts.append(unmatched_by_content[content].pop())
    return MatchedGroup(old, new, old_texts, new_texts)


def group_name(method: str, language: str | None) -> str:
    """As in "da (lrp)"."""
    return f"{wording.language_name(language)} ({method})"


def missing_rows(old: GroupTally, new: GroupTally | None, new_results: TalliedResults) -> list[str]:
    """A sentence if the new results lack a text or one of its annotators, with the cause where that is known."""
    old_rows = _rows_by_content(old)
    missing = old_rows - _rows_by_content(new) if new else old_rows
    if not missing:
        return []
    new_methods = dict.fromkeys(tally.method for tally in new_results.tallies)
    failed_rows = new_results.failures[old.language]
    cause = ""
    if old.method not in new_methods:
        cause = f"; they were made with {wording.listed(new_methods)}"
    elif failed_rows:
        cause = f"; they have {wording.counted(failed_rows, 'failed row')} there"
    share = f"{missing.total():,} of the old ones' {wording.counted(old_rows.total(), 'row')}"
    return [f"For {group_name(old.method, old.language)}, the new results lack {share}{cause}."]


def lost_measures(matched: MatchedGroup) -> list[str]:
    """A sentence for each thing that the new results do not measure as the old did, on the texts that both have."""
    group = group_name(matched.old.method, matched.old.language)
    sentences = []
    for measure in _MEASURES:
        old_values, new_values = matched.columns(measure.column)
        was_measured = ~np.isnan(old_values)
        lost_count = np.count_nonzero(was_measured & np.isnan(new_values))
        if lost_count:
            share = f"{lost_count:,} of the {wording.counted(int(was_measured.sum()), 'text')} that had it"
            sentences.append(f"The new results have no {measure.name} for {group} on {share}; it needs {measure.need}.")

    old_cut, new_cut = (int(np.count_nonzero(values)) for values in matched.columns("truncated"))
    # Two tokenizers cut at different words, so it is enough that both sides cut.
    if bool(old_cut) != bool(new_cut):
        cutting_side = "old" if old_cut else "new"
        other_side = "new" if old_cut else "old"
        texts = wording.counted(old_cut or new_cut, "text")
        sentences.append(
            f"For {group}, the {cutting_side} results cut {texts} at the window that the {other_side} ones read whole, "
            "so the two measure different words; score both without --long-text cut."
        )
    return sentences


def _rows_by_content(tally: GroupTally) -> Counter[int]:
    rows = Counter[int]()
    for content, count in zip(tally.contents, tally.row_counts, strict=True):
        rows[content] += count
    return rows
