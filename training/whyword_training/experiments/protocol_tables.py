"""Tables 4, 5, 6 and 9 of Jørgensen et al. 2022, from an experiment's results."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from whyword.evaluation import agreement, calibration
from whyword.evaluation.audit import Audit, Group, runs
from whyword.evaluation.audit.results import Result, read_results
from whyword.views import grids
from whyword.views.grids import Grid

MULTI = "multi"
_AGREEMENTS = {"roc_auc": "AUC", "rbo_ext": "RBO"}


class TrainedModel(NamedTuple):
    """One trained model, and its result file for each method. `model` is the short name of its base."""

    name: str
    model: str
    trained_on: str
    files: dict[str, Path]


class _PlattSetting(NamedTuple):
    language: str
    method: str
    model: str


def protocol_tables(audit: Audit, trained_models: Sequence[TrainedModel], protocols: Sequence[str]) -> dict[str, Grid]:
    """By title. `audit` is of all their result files."""
    by_name = {trained.name: trained for trained in trained_models}
    groups = [
        group
        for group in audit.groups
        if group.language and _protocol(by_name[group.model], group.language) in protocols
    ]
    by_protocol, mean_agreements = _agreement_tables(groups, trained_models)
    return {
        "Table 4. Percent: the mean over seeds, and the deviation if there are several": by_protocol,
        "Table 5. The mean of all agreement columns": mean_agreements,
        "Table 6. Accuracy against agreement, with a point for each model, seed, method and language": (
            grids.correlations(runs.correlations(groups))
        ),
        "Table 9. Word accuracy of Platt scaling on a held-out fifth, for the BASE models": _platt_table(
            trained_models
        ),
    }


def _protocol(trained: TrainedModel, tested_on: str) -> str:
    if trained.trained_on == MULTI:
        return MULTI
    return "base" if trained.trained_on == tested_on else "cross"


def _agreement_tables(groups: Sequence[Group], trained_models: Sequence[TrainedModel]) -> tuple[Grid, Grid]:
    """Tables 4 and 5."""
    methods = list(trained_models[0].files)
    by_seedless_name = {runs.without_seed(trained.name): trained for trained in trained_models}
    summaries = {(summary.model, summary.language, summary.method): summary for summary in runs.over_seeds(groups)}

    rows = []
    agreements_by_language: dict[str, list[float]] = {}
    for name, language in dict.fromkeys((name, language or "") for name, language, _ in summaries):
        trained = by_seedless_name[name]
        of_methods = [summaries[name, language, method] for method in methods]
        agreements = [getattr(summary, metric) for summary in of_methods for metric in _AGREEMENTS]
        figures = map(grids.spread, [of_methods[0].accuracy, *agreements])
        rows.append([_protocol(trained, language).upper(), trained.trained_on, trained.model, language, *figures])
        agreements_by_language.setdefault(language, []).extend(spread.mean for spread in agreements if spread)

    agreement_columns = [f"{method} {metric}" for method, metric in product(methods, _AGREEMENTS.values())]
    head = ["protocol", "trained on", "model", "tested on", "accuracy", *agreement_columns]
    means = [[language, _mean_percent(values)] for language, values in agreements_by_language.items()]
    return Grid(head, rows, 4), Grid(["tested on", "agreement"], means)


def _platt_table(trained_models: Sequence[TrainedModel]) -> Grid:
    """Table 9, with a column for each method and model."""
    methods = list(trained_models[0].files)
    base_models = [trained for trained in trained_models if trained.trained_on != MULTI]
    accuracies_by_seed: dict[_PlattSetting, list[dict[str, float]]] = {}
    for trained, method in product(base_models, methods):
        samples = _samples(trained.files[method], trained.trained_on)
        setting = _PlattSetting(trained.trained_on, method, trained.model)
        accuracies_by_seed.setdefault(setting, []).append(calibration.platt(samples, seed=0))

    def cell(setting: _PlattSetting, scores: str) -> str:
        seeds = accuracies_by_seed[setting]
        return _mean_percent([accuracies[scores] for accuracies in seeds if scores in accuracies])

    languages = dict.fromkeys(trained.trained_on for trained in base_models)
    columns = list(product(methods, dict.fromkeys(trained.model for trained in base_models)))
    rows = []
    for scores, language in product(calibration.PLATT_INPUTS, languages):
        settings = [_PlattSetting(language, method, model) for method, model in columns]
        cells = [cell(setting, scores) for setting in settings]
        rows.append([scores, language, *cells, cell(settings[0], "marking nothing")])
    return Grid(["scores", "language", *map(" ".join, columns), "marking nothing"], rows, 2)


def _samples(path: Path, language: str) -> list[calibration.AnnotatedScores]:
    samples = []
    for _, result in read_results(path):
        if not isinstance(result, Result) or result.language != language or not result.rationale:
            continue
        scored = [index for index, word in enumerate(result.words) if word.score is not None and word.text]
        scores = np.array([result.words[index].score for index in scored])
        sample = calibration.AnnotatedScores(
            group=result.name or result.text,
            language=language,
            label=str(result.gold or result.label),
            scores=scores,
            features=scores[:, None],
            rationale=agreement.among(result.rationale, scored),
        )
        samples.append(sample)
    return samples


def _mean_percent(values: Sequence[float]) -> str:
    return grids.percent(fmean(values) if values else None)
