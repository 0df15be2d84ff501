"""An evaluation's figures as tables, by title."""

from statistics import fmean

from whyword.evaluation.answers import Evaluation
from whyword.evaluation.classification import ClassifierEvaluation, ClassifierScore
from whyword.evaluation.regression import TargetScore, ValueEvaluation
from whyword.evaluation.statistics import Estimate
from whyword.views.grids import NONE, Grid, interval, percent
from whyword.views.values import value_text

_NO_LANGUAGE = "(none)"


def question_tables(figures: Evaluation) -> dict[str, Grid]:
    """A row for each language, and their mean."""
    rows = []
    means = []
    for score in figures.languages:
        cells = interval(score.accuracy), interval(score.shortest), percent(score.chance)
        rows.append([score.language or _NO_LANGUAGE, f"{score.count:,}", *cells])
        if score.accuracy and score.shortest:
            means.append([score.accuracy.mean, score.shortest.mean, score.chance])
    if len(means) > 1:
        rows.append(["mean", "", *(percent(fmean(column)) for column in zip(*means, strict=True))])
    head = ["language", "rows", "accuracy" if figures.verb == "choose" else "hits at 1", "shortest", "chance"]
    return {f"{figures.model}: percent with 95% intervals": Grid(head, rows)}


def classifier_tables(figures: ClassifierEvaluation) -> dict[str, Grid]:
    """Accuracy by language, and each label's figures over all languages."""
    if figures.overall is None:
        return {}
    has_languages = any(score.language for score in figures.languages)
    rows = [_accuracy_row(score.language or _NO_LANGUAGE, score) for score in figures.languages if has_languages]
    if len(rows) != 1:
        rows.append(_accuracy_row("all", figures.overall))
    head = ["language", "rows", "exact match" if figures.multi_label else "accuracy", "majority", "macro F1"]
    label_rows = [
        [score.label, f"{score.support:,}", percent(score.precision), percent(score.recall), percent(score.f1)]
        for score in figures.overall.labels
    ]
    return {
        f"{figures.model}: percent with 95% intervals": Grid(head, rows),
        "By label": Grid(["label", "rows", "precision", "recall", "F1"], label_rows),
    }


def value_tables(figures: ValueEvaluation) -> dict[str, Grid]:
    """For each target, the correlations by language, and the errors if the values have a unit."""
    tables = {}
    for overall in figures.targets:
        languages = [score for score in figures.languages if score.target == overall.target]
        has_languages = any(score.language for score in languages)
        rows = [_value_row(score.language or _NO_LANGUAGE, score) for score in languages if has_languages]
        if len(rows) != 1:
            rows.append(_value_row("all", overall))
        head = ["language", "rows", "Pearson", "Spearman"]
        if overall.mean_absolute_error:
            head += ["MAE", "median's MAE", "RMSE"]
        subject = figures.model if len(figures.targets) == 1 else f"{figures.model}, {overall.target}"
        tables[f"{subject}: with 95% intervals"] = Grid(head, rows)
    return tables


def _value_row(name: str, score: TargetScore) -> list[str]:
    row = [name, f"{score.count:,}", _correlation(score.pearson), _correlation(score.spearman)]
    error, baseline, root_mean_square = score.mean_absolute_error, score.median_baseline, score.root_mean_square_error
    if error is None or baseline is None or root_mean_square is None:
        return row
    with_interval = f"{value_text(error.mean)} [{value_text(error.low)}, {value_text(error.high)}]"
    return [*row, with_interval, value_text(baseline.mean), value_text(root_mean_square)]


def _correlation(estimate: Estimate | None) -> str:
    return f"{estimate.mean:.3f} [{estimate.low:.3f}, {estimate.high:.3f}]" if estimate else NONE


def _accuracy_row(name: str, score: ClassifierScore) -> list[str]:
    return [name, f"{score.count:,}", interval(score.accuracy), interval(score.majority), percent(score.macro_f1)]
