"""A release gate: whether a new model does worse than the old one on the same texts."""

from typing import get_args

import numpy as np

from whyword.errors import InvalidInput
from whyword.evaluation import statistics
from whyword.evaluation.audit.corpus import Corpus
from whyword.evaluation.audit.report import NAMES, Change, Gate, Metric
from whyword.evaluation.audit.tally import Tally, unlike_settings
from whyword.schema import quote_some


def judge(new: Corpus, old: Corpus, *, margin: float, alpha: float) -> Gate:
    """A drop fails if it exceeds `margin`, and a one-sided paired test finds it after Holm's correction.

    So does anything that hides a drop: a language or a metric that is gone, or a row that now has an error.
    """
    names = [_only_model(corpus, side) for corpus, side in ((old, "--against"), (new, "the results"))]
    now = {(tally.method, tally.language): tally for tally in new.tallies}
    tests, reasons, failed_rows = [], [], set(new.failures)
    for before in old.tallies:
        where = f"{before.language or 'texts without a language'} ({before.method})"
        after = now.get((before.method, before.language))
        rows = _shared(before, after) if after else ([], [])
        if after is None or len(rows[0]) < 2:
            reasons.append(f"The new results lack the old ones' texts for {where}.")
            continue
        if unlike := unlike_settings(after.settings, before.settings):
            raise InvalidInput(f"--against: the two differ in {', '.join(unlike)}; explain both alike")
        kept = set(rows[0])
        lost = [name for index, name in enumerate(before.ids) if index not in kept]
        if broken := sum((before.language, name) in failed_rows for name in lost):
            reasons.append(f"{broken} rows for {where} have an error now, and had none.")
        for metric in get_args(Metric):
            a, b = before.column(metric)[rows[0]], after.column(metric)[rows[1]]
            if difference := statistics.paired(b, a):
                tests.append((before, metric, where, float(a[~np.isnan(a + b)].mean()), difference))
            elif (~np.isnan(a)).sum() > 1:
                reasons.append(f"The new results have no {NAMES[metric]} for {where}.")
    if not tests:
        raise InvalidInput(
            "--against: the two share no texts of one method and language that have a gold label or a rationale; "
            "run both models on the same file, with the same method"
        )

    corrected = statistics.holm([found.p / 2 if found.mean < 0 else 1.0 for *_, found in tests])
    changes = []
    for (tally, metric, where, was, found), p in zip(tests, corrected, strict=True):
        if failed := -found.mean > margin + 1e-12 and p < alpha:
            reasons.append(f"For {where}, {NAMES[metric]} fell by {-100 * found.mean:.1f} points.")
        changes.append(
            Change(
                method=tally.method,
                language=tally.language,
                metric=metric,
                count=found.texts,
                old=was,
                new=was + found.mean,
                low=found.low,
                high=found.high,
                p_corrected=p,
                failed=failed,
            )
        )
    return Gate(old=names[0], new=names[1], margin=margin, passed=not reasons, reasons=reasons, changes=changes)


def _only_model(corpus: Corpus, side: str) -> str:
    if len(models := list(dict.fromkeys(tally.model for tally in corpus.tallies))) > 1:
        raise InvalidInput(f"{side}: a gate compares one model with another, and these hold {quote_some(models)}")
    return models[0]


def _shared(one: Tally, other: Tally) -> tuple[list[int], list[int]]:
    """The places in each of the texts that both have. Texts are matched by their content, whatever their ids."""
    waiting: dict[int, list[int]] = {}
    for index, content in reversed(list(enumerate(other.contents))):
        waiting.setdefault(content, []).append(index)
    pairs = [(index, waiting[content].pop()) for index, content in enumerate(one.contents) if waiting.get(content)]
    return [first for first, _ in pairs], [second for _, second in pairs]
