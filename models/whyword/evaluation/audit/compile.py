"""From result files to an audit."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from whyword.errors import InvalidInput
from whyword.evaluation.audit import baselines, examples, gate, languages, runs
from whyword.evaluation.audit.corpus import TalliedResults
from whyword.evaluation.audit.figures import figures
from whyword.evaluation.audit.report import (
    Agreements,
    Audit,
    Baselines,
    BaselineTest,
    Figure,
    Group,
    LanguageTest,
    WrongReason,
)
from whyword.evaluation.audit.tally import COLUMNS, ERASURE_COLUMNS, GroupTally

Paths = str | Path | Iterable[str | Path]
_FigureByColumn = Mapping[str, Figure | None]

_BASELINE_COLUMNS = [name for name in COLUMNS if name.startswith(("random.", "word_length."))]


def audit(results: Paths, *, against: Paths = (), margin: float = 0.01, alpha: float = 0.05, seed: int = 0) -> Audit:
    """Audit the output of `whyword batch`. With `against`, an older model's output, it also judges the change.

    `margin` is the fall that this release gate allows. `alpha` is the most chance of a false alarm, for the gate and
    for each of a run's two verdicts. `seed` is the bootstrap's.
    """
    _check_options(margin=margin, alpha=alpha, seed=seed)
    tallied = TalliedResults(_as_list(results))
    old_paths = _as_list(against)
    judgement = gate.judge(tallied, TalliedResults(old_paths), margin=margin, alpha=alpha) if old_paths else None

    groups = []
    language_tests = []
    baseline_tests = []
    for tallies, run_examples in zip(tallied.runs(), examples.of_each_run(tallied), strict=True):
        for tally in tallies:
            groups.append(_group(tally, run_examples.wrong_reasons[tally.language], seed))
        if sum(tally.language is not None for tally in tallies) > 1:
            language_tests.append(_language_test(tallies, run_examples, alpha))
        baseline_test = _baseline_test(tallies, alpha)
        if baseline_test.verdict:
            baseline_tests.append(baseline_test)
    return Audit(
        alpha=alpha,
        seed=seed,
        failed_rows=tallied.failures.total(),
        groups=groups,
        baselines=_overall_baselines(tallied.tallies, seed),
        language_tests=language_tests,
        baseline_tests=baseline_tests,
        seeds=runs.over_seeds(groups),
        correlations=runs.correlations(groups),
        gate=judgement,
        warnings=tallied.warnings(),
    )


def _check_options(*, margin: float, alpha: float, seed: int) -> None:
    if not 0 <= margin < 1:
        raise InvalidInput(f"must be a fraction such as 0.02, not {margin}", field="margin")
    if not 0 < alpha <= 0.5:
        raise InvalidInput(f"must be a fraction such as 0.02, not {alpha}", field="alpha")
    if seed < 0:
        raise InvalidInput(f"must be 0 or more, not {seed}", field="seed")


def _as_list(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | Path) else list(map(Path, paths))


def _group(tally: GroupTally, wrong_reasons: list[WrongReason], seed: int) -> Group:
    explains_values = tally.settings.scale == "value"
    by_column = figures(tally.table, COLUMNS, seed=seed, erases_values=explains_values)
    erasures = {column: by_column[column] for column in ERASURE_COLUMNS}
    return Group(
        model=tally.model,
        fingerprint=tally.fingerprint,
        method=tally.method,
        language=tally.language,
        count=len(tally.ids),
        truncated=tally.truncated_count,
        importance=tally.settings.importance,
        accuracy=by_column["accuracy"],
        **dict(_agreements(by_column, tally.settings.importance)),
        absolute=_agreements(by_column, "absolute"),
        signed=_agreements(by_column, "signed"),
        baselines=_baselines(by_column),
        token_f1_words=tally.token_f1_words,
        annotators=tally.annotator_spans.agreement(),
        faithfulness={column: figure for column, figure in erasures.items() if figure},
        explains_values=explains_values,
        wrong_reasons=wrong_reasons,
        unmarked_words=tally.word_usage.unmarked(),
    )


def _language_test(tallies: Sequence[GroupTally], run_examples: examples.RunExamples, alpha: float) -> LanguageTest:
    comparisons = languages.compare(tallies, alpha=alpha)
    return LanguageTest(
        model=tallies[0].model,
        fingerprint=tallies[0].fingerprint,
        method=tallies[0].method,
        comparisons=comparisons,
        verdict=languages.verdict(tallies, comparisons),
        most_different=run_examples.most_different,
        typical=run_examples.typical,
    )


def _baseline_test(tallies: Sequence[GroupTally], alpha: float) -> BaselineTest:
    comparisons = baselines.compare(tallies, alpha=alpha)
    return BaselineTest(
        model=tallies[0].model,
        fingerprint=tallies[0].fingerprint,
        method=tallies[0].method,
        comparisons=comparisons,
        verdict=baselines.verdict(tallies, comparisons),
    )


def _overall_baselines(tallies: Sequence[GroupTally], seed: int) -> Baselines:
    """A baseline needs no model, so a text that several runs hold counts once."""
    columns = [COLUMNS.index(name) for name in _BASELINE_COLUMNS]
    seen_texts: set[object] = set()
    tables = []
    for tally in tallies:
        texts = [(tally.language, text_id, content) for text_id, content in zip(tally.ids, tally.contents, strict=True)]
        is_new = np.array([text not in seen_texts for text in texts])
        tables.append(tally.table[:, columns][is_new])
        seen_texts.update(texts)
    return _baselines(figures(np.concatenate(tables), _BASELINE_COLUMNS, seed=seed))


def _baselines(by_column: _FigureByColumn) -> Baselines:
    return Baselines(random=_agreements(by_column, "random"), word_length=_agreements(by_column, "word_length"))


def _agreements(by_column: _FigureByColumn, scoring: str) -> Agreements:
    return Agreements(**{metric: by_column[f"{scoring}.{metric}"] for metric in Agreements.model_fields})
