"""Reports of `debug`, made up without a model."""

from tests.results import line
from whyword.evaluation.debugging.report import (
    AccuracyChange,
    ConfidentError,
    DebugReport,
    EditOutcome,
    Figures,
    Flip,
    Gate,
    IgnoredWord,
    LabelFigures,
    Slice,
    WordFinding,
)
from whyword.evaluation.statistics import Estimate
from whyword.schema import Explanation

LABELS = ("down", "up")


def estimate(mean, count=200):
    return Estimate(mean=mean, low=max(0, mean - 0.05), high=min(1, mean + 0.04), count=count)


def outcome(flips, texts=40):
    return EditOutcome(texts=texts, flips=flips, rate=estimate(flips / texts, texts), control_rate=0.025)


def figures(accuracy=0.8, labels=LABELS, count=200):
    """With an `accuracy` of None, of rows without gold labels."""
    predicted = dict.fromkeys(labels, count // len(labels))
    if accuracy is None:
        return Figures(count=count, predicted=predicted, accuracy=None, roc_auc=None, labels=[])
    shared = {"threshold": None, "support": count // len(labels), "false_positives": 7}
    shared |= dict.fromkeys(("precision", "recall", "roc_auc"), estimate(accuracy))
    of_labels = [LabelFigures(label=label, false_positive_rate=estimate(0.07), **shared) for label in labels]
    overall = estimate(accuracy, count)
    return Figures(count=count, predicted=predicted, accuracy=overall, roc_auc=estimate(0.9), labels=of_labels)


def part(by, value, accuracy=0.8, *, is_worse=False, labels=LABELS):
    return Slice(by=by, value=value, is_worse=is_worse, **dict(figures(accuracy, labels, count=100)))


def flip(word, before="a dull", after="film", *, edit="deleted", labels=LABELS):
    with_word, without = [f"{before} {word} {after}"], [f"{before} {after}"]
    gold, other = [labels[0]], [labels[1]]
    if edit == "deleted":
        return Flip(place="line 7", edit=edit, texts=with_word, edited=without, gold=gold, before=other, after=gold)
    return Flip(place="line 9", edit=edit, texts=without, edited=with_word, gold=gold, before=gold, after=other)


def finding(word, *, labels=LABELS, **changes):
    fields = {"label": labels[1], "against": False, "count": 55, "flips": 30, "mends": 28, "breaks": 2, "q": 0.001}
    examples = [flip(word, labels=labels), flip(word, edit="inserted", labels=labels)]
    fields |= {"deletion": outcome(30), "insertion": outcome(20), "examples": examples}
    return WordFinding(text=word, **fields | changes)


def ignored(word, *, moves):
    edits = outcome(30 if moves else 0)
    examples = [flip(word)] if moves else []
    return IgnoredWord(text=word, count=55, deletion=edits, insertion=edits, moves_predictions=moves, examples=examples)


def error(words=("a", "fine", "film"), **changes):
    scores = [index / len(words) for index in range(len(words))]
    explanation = Explanation.model_validate(line(scores, words=list(words)))
    fields = {"place": "line 3", "id": None, "texts": [explanation.text], "gold": ["down"], "predicted": ["up"]}
    return ConfidentError(**fields | {"label": "up", "probability": 0.95, "explanation": explanation} | changes)


def change(by=None, value=None, *, new=0.8, failed=False):
    interval = {"low": new - 0.83, "high": new - 0.77, "p_corrected": 0.001 if failed else 1}
    return AccuracyChange(
        by=by, value=value, count=200, old=0.8, new=new, failed=failed, too_few_texts=False, **interval
    )


def gate(*, passed, **changes):
    fields = {"old": "old", "old_fingerprint": "0", "margin": 0.01, "reasons": [], "newly_relies_on": []}
    fields |= {"verdict": f"The gate {'passes' if passed else 'fails'} against old.", "changes": [change()]}
    return Gate(passed=passed, **fields | changes)


def debug_report(**changes):
    """Unless changed, "verified" causes errors, "great" decides predictions, and one slice is worse."""
    overall = changes.get("overall", figures())
    fields = {
        "debugged": "m",
        "fingerprint": "ab12",
        "labels": list(overall.predicted),
        "multi_label": False,
        "table": "reviews.csv",
        "by": ["source"],
        "long_text": None,
        "seed": 0,
        "alpha": 0.05,
        "finished": True,
        "rows": 200,
        "failed_rows": 0,
        "studied_texts": 200,
        "tested_words": 30,
        "accuracy": overall.accuracy and overall.accuracy.mean,
        "overall": overall,
        "slices": [part("source", "shop", 0.95), part("source", "forum", 0.65, is_worse=True)],
        "relies_on": [finding("great", mends=1, breaks=29), finding("verified")],
        "causes_errors": [finding("verified")],
        "errors": [error()],
        "ignored": [],
        "accuracy_without_ignored": None,
        "gate": None,
        "arguments": ["reviews.csv", "--model", "./m", "--gold-map", "0=down"],
        "trainable": True,
        "warnings": [],
    }
    return DebugReport(**fields | changes)
