"""From result files to an audit."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from whyword.errors import InvalidInput
from whyword.evaluation.audit import examples, gate, languages, runs
from whyword.evaluation.audit.corpus import Corpus
from whyword.evaluation.audit.report import Agreements, Audit, Baselines, Group, LanguageTest, WrongReason
from whyword.evaluation.audit.tally import COLUMNS, ERASURES, Tally
from whyword.evaluation.statistics import Estimate, bootstrap, proportion

Paths = str | Path | Iterable[str | Path]
Estimates = Mapping[str, Estimate | None]

_BASELINES = [name for name in COLUMNS if name.startswith(("random.", "word_length."))]


def audit(results: Paths, *, against: Paths = (), margin: float = 0.01, alpha: float = 0.05, seed: int = 0) -> Audit:
    """Audit the output of `whyword batch`. With `against`, an older model's, it also judges the change.

    `alpha` is the most chance of a false alarm, for the gate and for each run's language tests. `seed` is the
    bootstrap's.
    """
    for name, value, fine in (("margin", margin, 0 <= margin < 1), ("alpha", alpha, 0 < alpha <= 0.5)):
        if not fine:
            raise InvalidInput(f"{name}: must be a fraction such as 0.02, not {value}")
    if seed < 0:
        raise InvalidInput(f"seed: must be 0 or more, not {seed}")
    corpus, old = Corpus(_paths(results)), _paths(against)
    judged = gate.judge(corpus, Corpus(old), margin=margin, alpha=alpha) if old else None

    by_run = corpus.runs()
    wrong = {tally: examples.wrong_reasons(tally) for tallies in by_run for tally in tallies}
    parallel = [examples.parallel(tallies) for tallies in by_run]
    wanted = [(tally, text) for tally, texts in wrong.items() for text in texts]
    wanted += [version for texts in parallel for versions in texts for version in versions]
    lines = corpus.fetch([tally.places[text] for tally, text in wanted])

    groups = [
        _group(tally, [examples.describe(tally, text, lines[tally.places[text]]) for text in texts], seed)
        for tally, texts in wrong.items()
    ]
    tests = [
        LanguageTest(
            model=tallies[0].model,
            fingerprint=tallies[0].fingerprint,
            method=tallies[0].method,
            comparisons=(comparisons := languages.compare(tallies, alpha=alpha)),
            verdict=languages.verdict(comparisons),
            parallel=[[lines[tally.places[text]] for tally, text in versions] for versions in texts],
        )
        for tallies, texts in zip(by_run, parallel, strict=True)
        if sum(tally.language is not None for tally in tallies) > 1
    ]
    return Audit(
        alpha=alpha,
        seed=seed,
        failed_rows=len(corpus.failures),
        groups=groups,
        baselines=_overall_baselines(corpus, seed),
        language_tests=tests,
        seeds=runs.over_seeds(groups),
        correlations=runs.correlations(groups),
        gate=judged,
        warnings=corpus.warnings(),
    )


def _paths(given: Paths) -> list[Path]:
    return [Path(given)] if isinstance(given, str | Path) else list(map(Path, given))


def _group(tally: Tally, wrong_reasons: list[WrongReason], seed: int) -> Group:
    estimates = dict(zip(COLUMNS, bootstrap(tally.table, seed=seed), strict=True))
    if (accuracy := estimates["accuracy"]) and accuracy.low == accuracy.high:  # Every resample of all hits is all hits.
        estimates["accuracy"] = proportion([accuracy.mean] * accuracy.count)
    erasures = (".".join(parts) for parts in ERASURES)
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
        faithfulness={name: estimate for name in erasures if (estimate := estimates[name])},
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
    return _baselines(dict(zip(_BASELINES, bootstrap(np.concatenate(rows), seed=seed), strict=True)))


def _baselines(estimates: Estimates) -> Baselines:
    return Baselines(**{name: _agreements(estimates, name) for name in Baselines.model_fields})


def _agreements(estimates: Estimates, scoring: str) -> Agreements:
    return Agreements(**{metric: estimates[f"{scoring}.{metric}"] for metric in Agreements.model_fields})
