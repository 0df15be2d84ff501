"""Tables 4, 5, 6 and 9 of Jørgensen et al. 2022, from an experiment's results."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from whyword.evaluation import agreement, calibration
from whyword.evaluation.audit import Audit, runs
from whyword.evaluation.audit.results import Result, read_results
from whyword.schema import MethodName
from whyword.views import grids
from whyword.views.grids import Grid

MULTI = "multi"
_AGREEMENTS = {"roc_auc": "AUC", "rbo_ext": "RBO"}


class TrainedModel(NamedTuple):
    """One trained model, and its result file for each method."""

    name: str
    model: str
    trained_on: str
    files: dict[MethodName, Path]


def of_protocols(found: Audit, trained: Sequence[TrainedModel], protocols: Sequence[str]) -> dict[str, Grid]:
    by_name, methods = {run.name: run for run in trained}, list(trained[0].files)
    groups = [g for g in found.groups if g.language and _protocol(by_name[g.model], g.language) in protocols]
    seeds = {(each.model, each.language, each.method): each for each in runs.over_seeds(groups)}
    settings = {runs.without_seed(run.name): run for run in trained}
    rows, by_language = [], dict[str, list[float]]()
    for name, language in dict.fromkeys((name, language or "") for name, language, _ in seeds):
        run, own = settings[name], [seeds[name, language, method] for method in methods]
        agreements = [getattr(each, metric) for each in own for metric in _AGREEMENTS]
        figures = map(grids.spread, (own[0].accuracy, *agreements))
        rows.append([_protocol(run, language).upper(), run.trained_on, run.model, language, *figures])
        by_language.setdefault(language, []).extend(each.mean for each in agreements if each)

    columns = [f"{method} {metric}" for method in methods for metric in _AGREEMENTS.values()]
    means = [[language, grids.percent(fmean(values) if values else None)] for language, values in by_language.items()]
    return {
        "Table 4. Percent: the mean over seeds, and the deviation if there are several": Grid(
            ["protocol", "trained on", "model", "tested on", "accuracy", *columns], rows, 4
        ),
        "Table 5. The mean of all agreement columns": Grid(["tested on", "agreement"], means),
        "Table 6. Accuracy against agreement, with a point for each model, seed, method and language": (
            grids.correlations(runs.correlations(groups))
        ),
        "Table 9. Word accuracy of Platt scaling on a held-out fifth, for the BASE models": _calibration(
            trained, methods
        ),
    }


def markdown(tables: Mapping[str, Grid]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", r"\|").replace("<", r"\<") for cell in cells) + " |\n"

    return "\n".join(
        f"## {title}\n\n"
        + ("".join(map(line, [grid.head, ["---"] * len(grid.head), *grid.rows])) if grid.rows else "Too few runs.\n")
        for title, grid in tables.items()
    )


def _protocol(run: TrainedModel, tested_on: str) -> str:
    return MULTI if run.trained_on == MULTI else "base" if run.trained_on == tested_on else "cross"


def _calibration(trained: Sequence[TrainedModel], methods: Sequence[MethodName]) -> Grid:
    base = [run for run in trained if run.trained_on != MULTI]
    measured: dict[tuple[str, str, str], list[dict[str, float]]] = {}
    for run in base:
        for method in methods:
            accuracies = calibration.platt(_samples(run.files[method], run.trained_on), seed=0)
            measured.setdefault((run.trained_on, method, run.model), []).append(accuracies)

    def cell(key: tuple[str, str, str], scores: str) -> str:
        values = [each[scores] for each in measured[key] if scores in each]
        return grids.percent(fmean(values) if values else None)

    columns = list(dict.fromkeys((method, run.model) for method in methods for run in base))
    rows = [
        [
            scores,
            language,
            *(cell((language, *c), scores) for c in columns),
            cell((language, *columns[0]), "marking nothing"),
        ]
        for scores in calibration.PLATT_INPUTS
        for language in dict.fromkeys(run.trained_on for run in base)
    ]
    return Grid(["scores", "language", *map(" ".join, columns), "marking nothing"], rows, 2)


def _samples(path: Path, language: str) -> list[calibration.Sample]:
    samples = []
    for _, line in read_results(path):
        if isinstance(line, Result) and line.language == language and line.rationale:
            kept = [index for index, word in enumerate(line.words) if word.score is not None and word.text]
            scores = np.array([line.words[index].score for index in kept])
            rationale, label = agreement.among(line.rationale, kept), str(line.gold or line.label)
            samples.append(
                calibration.Sample(line.name or line.text, language, label, scores, scores[:, None], rationale)
            )
    return samples
