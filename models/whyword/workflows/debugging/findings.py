"""From the tested words to the two lists, each with its false discovery rate held."""

import random
from collections.abc import Callable, Sequence
from itertools import permutations
from typing import NamedTuple

from whyword.evaluation.debugging.ordering import in_turns
from whyword.evaluation.debugging.outcomes import Answer
from whyword.evaluation.debugging.report import WordFinding
from whyword.evaluation.debugging.trials import (
    Trial,
    does_net_harm,
    excess_rate,
    outcome_of,
    p_of_no_more_than_controls,
)
from whyword.evaluation.statistics import benjamini_hochberg
from whyword.text.phrases import Phrase
from whyword.workflows.debugging.editing import Edit, examples_of
from whyword.workflows.debugging.study import Claim, StudiedText, Study
from whyword.workflows.debugging.word_tests import TestedWord, mends_and_breaks

_LEAST_ODDS_RATIO = 2
"""Every word moves a model a little, and enough edits would show it. So the test is of twice a control's odds."""
_LEAST_EXCESS_RATE = 0.02
_MOST_WORDS_AT_A_GLANCE = 20
_NEARLY_ALL = 0.8


class Listed(NamedTuple):
    """A finding, with the edits behind it."""

    finding: WordFinding
    tested: TestedWord
    strength: float
    """How many of the studied texts it decides, or makes wrong, by estimate."""


class _Evidence(NamedTuple):
    p: float
    strength: float
    examples: Sequence[Edit]


def relies_on(study: Study, tested: Sequence[TestedWord], *, tried: int, possible: int, alpha: float) -> list[Listed]:
    """The words whose deletion or insertion flips predictions far more often than that of control words.

    Each kind of edit has half of `alpha`. A word was nominated by the texts that it is deleted from, so that test is
    corrected for all `possible` nominees. It is inserted into other texts, so that one is corrected for those `tried`.
    """

    def evidence(word: TestedWord) -> _Evidence:
        deletions = flip_trials(word.deletions, word.suspect.claim)
        insertions = flip_trials(word.insertions, word.suspect.claim)
        excess = excess_rate(outcome_of(deletions), outcome_of(insertions))
        p_of_deleting = p_of_no_more_than_controls(deletions, odds_ratio=_LEAST_ODDS_RATIO) * possible / tried
        p_of_inserting = p_of_no_more_than_controls(insertions, odds_ratio=_LEAST_ODDS_RATIO)
        p = min(1.0, 2 * p_of_deleting, 2 * p_of_inserting)
        examples = in_turns(_hits(word, word.deletions, deletions), _hits(word, word.insertions, insertions))
        return _Evidence(p if excess >= _LEAST_EXCESS_RATE else 1.0, excess * word.suspect.count, examples)

    return _listed(study, tested, evidence, hypotheses=tried, alpha=alpha)


def causes_errors(study: Study, tested: Sequence[TestedWord], *, possible: int, alpha: float) -> list[Listed]:
    """The words whose deletion mends errors more often than that of control words, and more than it makes.

    They were nominated by those same errors, so the test is corrected for all `possible` nominees.
    """

    def evidence(word: TestedWord) -> _Evidence:
        claim = word.suspect.claim
        errors = [edit for edit in word.deletions if study.is_wrong(edit.text, claim)]
        trials = [edit.trial(lambda text, answer: not study.is_wrong(text, claim, answer)) for edit in errors]
        mends, breaks = mends_and_breaks(study, claim, word.deletions)
        if not does_net_harm(mends, breaks):
            return _Evidence(1.0, 0, [])
        share_tested = len(word.deletions) / len(word.suspect.deletable)
        return _Evidence(
            p_of_no_more_than_controls(trials), (mends - breaks) / share_tested, _hits(word, errors, trials)
        )

    return _listed(study, tested, evidence, hypotheses=possible, alpha=alpha)


def flip_trials(edits: Sequence[Edit], claim: Claim) -> list[Trial]:
    """A hit is an edit after which the claim holds where it did not, or the reverse."""

    def is_flip(text: StudiedText, answer: Answer) -> bool:
        return claim.holds(answer.chosen) != claim.holds(text.answer.chosen)

    return [edit.trial(is_flip) for edit in edits]


def _listed(
    study: Study,
    tested: Sequence[TestedWord],
    evidence_of: Callable[[TestedWord], _Evidence],
    *,
    hypotheses: int,
    alpha: float,
) -> list[Listed]:
    evidences = list(map(evidence_of, tested))
    q_values = benjamini_hochberg([evidence.p for evidence in evidences], hypotheses=hypotheses)
    accepted = [
        Listed(_finding(study, word, q, evidence.examples), word, evidence.strength)
        for word, evidence, q in zip(tested, evidences, q_values, strict=True)
        if q <= alpha
    ]
    return sorted(_without_overlaps(study, accepted), key=lambda entry: -entry.strength)


def _finding(study: Study, word: TestedWord, q: float, examples: Sequence[Edit]) -> WordFinding:
    suspect = word.suspect
    deletion = outcome_of(flip_trials(word.deletions, suspect.claim))
    has_golds = any(edit.text.row.gold is not None for edit in word.deletions + word.insertions)
    mends, breaks = mends_and_breaks(study, suspect.claim, word.deletions) if has_golds else (None, None)
    return WordFinding(
        text=suspect.phrase.text,
        label=suspect.claim.label,
        against=suspect.claim.against,
        count=suspect.count,
        flips=deletion.flips,
        mends=mends,
        breaks=breaks,
        deletion=deletion,
        insertion=outcome_of(flip_trials(word.insertions, suspect.claim)),
        q=q,
        examples=examples_of(examples, study.model.labels),
    )


def _hits(word: TestedWord, edits: Sequence[Edit], trials: Sequence[Trial]) -> list[Edit]:
    """Short texts that no control flipped come first. Each word shuffles them, or all would show the same hosts."""
    hits = [(edit, trial) for edit, trial in zip(edits, trials, strict=True) if trial.hit]
    random.Random(word.suspect.phrase.text).shuffle(hits)

    def is_less_telling(hit: tuple[Edit, Trial]) -> tuple[bool, bool]:
        edit, trial = hit
        return any(trial.control_hits), len(edit.text.words) > _MOST_WORDS_AT_A_GLANCE

    return [edit for edit, _ in sorted(hits, key=is_less_telling)]


def _without_overlaps(study: Study, accepted: Sequence[Listed]) -> list[Listed]:
    """Of a phrase and a part of it, one is listed.

    It is the phrase if that accounts for the part's effect, and either is fixed or flips more where it is inserted.
    """
    dropped = set()
    for (part_place, part), (whole_place, whole) in permutations(enumerate(accepted), 2):
        suspect = whole.tested.suspect
        if suspect.claim != part.tested.suspect.claim or not _is_part(part.tested.suspect.phrase, suspect.phrase):
            continue
        accounts_for_the_part = whole.strength >= _NEARLY_ALL * part.strength
        part_suffices = part.finding.insertion.flips >= _NEARLY_ALL * whole.finding.insertion.flips
        is_one_thing = study.is_fixed(suspect.phrase.words, suspect.count) or not part_suffices
        dropped.add(part_place if accounts_for_the_part and is_one_thing else whole_place)
    return [entry for place, entry in enumerate(accepted) if place not in dropped]


def _is_part(part: Phrase, whole: Phrase) -> bool:
    if whole.is_found_by_letters:
        return part.text != whole.text and part.text in whole.text
    starts = range(len(whole.words))
    return part != whole and any(whole.words[start : start + len(part.words)] == part.words for start in starts)
