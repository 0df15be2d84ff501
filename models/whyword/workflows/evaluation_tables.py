"""An evaluation's figures as tables in percent, by title."""

from statistics import fmean

from whyword.evaluation.answers import Evaluation
from whyword.evaluation.classification import ClassifierEvaluation, ClassifierScore
from whyword.views.grids import Grid, interval, percent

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


def _accuracy_row(name: str, score: ClassifierScore) -> list[str]:
    return [name, f"{score.count:,}", interval(score.accuracy), interval(score.majority), percent(score.macro_f1)]
