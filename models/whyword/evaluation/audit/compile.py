"""From result files to an audit."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from whyword.errors import InvalidInput
from whyword.evaluation.audit import baselines, examples, gate, languages, runs
from whyword.evaluation.audit.corpus import Corpus
from whyword.evaluation.audit.figures import figures
from whyword.evaluation.audit.report import (
    Agreements,
    Audit,
    Baselines,
    BaselineTest,
    Figure,
    Group,
    LanguageTest,
    Run,
    WrongReason,
)
from whyword.evaluation.audit.results import Result
from whyword.evaluation.audit.tally import COLUMNS, ERASURE_COLUMNS, GroupTally, Line

Paths = str | Path | Iterable[str | Path]
Estimates = Mapping[str, Figure | None]

_BASELINES = [name for name in COLUMNS if name.startswith(("random.", "word_length."))]


def audit(results: Paths, *, against: Paths = (), margin: float = 0.01, alpha: float = 0.05, seed: int = 0) -> Audit:
    """Audit the output of `whyword batch`. With `against`, an older model's, it also judges the change.

    `alpha` is the most chance of a false alarm, for the gate and for each of a run's two verdicts. `seed` is the
    bootstrap's.
    """
    for name, value, fine in (("margin", margin, 0 <= margin < 1), ("alpha", alpha, 0 < alpha <= 0.5)):
        if not fine:
            raise InvalidInput(f"{name}: must be a fraction such as 0.02, not {value}")
    if seed < 0:
        raise InvalidInput(f"must be 0 or more, not {seed}", field="seed")
    corpus, old = Corpus(_paths(results)), _paths(against)
    judged = gate.judge(corpus, Corpus(old), margin=margin, alpha=alpha) if old else None

    by_run = corpus.runs()
    wrong_lines = {tally: examples.wrong_reasons(tally) for tallies in by_run for tally in tallies}
    translations = [examples.translations(tallies) for tallies in by_run]
    shown_lines = [line for lines in wrong_lines.values() for line in lines]
    shown_lines += [line for each in translations for text in each.most_different + each.typical for line in text]
    fetched = corpus.fetch([line.place for line in shown_lines])

    def results_of(lines: Iterable[Line]) -> list[Result]:
        return [examples.as_measured(fetched[line.place], line) for line in lines]

    groups = [
        _group(tally, [examples.describe(result) for result in results_of(lines)], seed)
        for tally, lines in wrong_lines.items()
    ]
    language_tests, baseline_tests = [], []
    for tallies, translated in zip(by_run, translations, strict=True):
        run = Run(model=tallies[0].model, fingerprint=tallies[0].fingerprint, method=tallies[0].method)
        if sum(tally.language is not None for tally in tallies) > 1:
            comparisons = languages.compare(tallies, alpha=alpha)
            language_tests.append(
                LanguageTest(
                    **dict(run),
                    comparisons=comparisons,
                    verdict=languages.verdict(tallies, comparisons),
                    most_different=[results_of(text) for text in translated.most_different],
                    typical=[results_of(text) for text in translated.typical],
                )
            )
        leads = baselines.compare(tallies, alpha=alpha)
        if verdict := baselines.verdict(tallies, leads):
            baseline_tests.append(BaselineTest(**dict(run), comparisons=leads, verdict=verdict))
    return Audit(
        alpha=alpha,
        seed=seed,
        failed_rows=corpus.failures.total(),
        groups=groups,
        baselines=_overall_baselines(corpus, seed),
        language_tests=language_tests,
        baseline_tests=baseline_tests,
        seeds=runs.over_seeds(groups),
        correlations=runs.correlations(groups),
        gate=judged,
        warnings=corpus.warnings(),
    )


def _paths(given: Paths) -> list[Path]:
    return [Path(given)] if isinstance(given, str | Path) else list(map(Path, given))


def _group(tally: GroupTally, wrong_reasons: list[WrongReason], seed: int) -> Group:
    estimates = figures(tally.table, COLUMNS, seed=seed)
    return Group(
        model=tally.model,
        fingerprint=tally.fingerprint,
        method=tally.method,
        language=tally.language,
        count=len(tally.ids),
        truncated=int(tally.column("truncated").sum()),
        importance=tally.settings.importance,
        accuracy=estimates["accuracy"],
        **dict(_agreements(estimates, tally.settings.importance)),
        absolute=_agreements(estimates, "absolute"),
        signed=_agreements(estimates, "signed"),
        baselines=_baselines(estimates),
        token_f1_words=tally.token_f1_words,
        annotators=tally.annotators(),
        faithfulness={name: estimate for name in ERASURE_COLUMNS if (estimate := estimates[name])},
        wrong_reasons=wrong_reasons,
        unmarked_words=tally.leaning.unmarked(),
    )


def _overall_baselines(corpus: Corpus, seed: int) -> Baselines:
    """A baseline needs no model, so a text that several runs hold counts once."""
    columns, seen, rows = [COLUMNS.index(name) for name in _BASELINES], set[object](), []
    for tally in corpus.tallies:
        keys = [(tally.language, *key) for key in zip(tally.ids, tally.contents, strict=True)]
        rows.append(tally.table[np.array([key not in seen for key in keys])][:, columns])
        seen.update(keys)
    return _baselines(figures(np.concatenate(rows), _BASELINES, seed=seed))


def _baselines(estimates: Estimates) -> Baselines:
    return Baselines(**{name: _agreements(estimates, name) for name in Baselines.model_fields})


def _agreements(estimates: Estimates, scoring: str) -> Agreements:
    return Agreements(**{metric: estimates[f"{scoring}.{metric}"] for metric in Agreements.model_fields})
