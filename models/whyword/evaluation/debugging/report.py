"""What `debug` finds. As JSON this is a stored format, which docs/debugging.md describes."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from whyword.evaluation.statistics import Estimate
from whyword.schema import Explanation, LongText, Notice
from whyword.version import __version__

LENGTH = "length"
"""The `by` of the slices that no column gives. Their values are such as "1 to 12 words"."""


class LabelFigures(BaseModel):
    """One label against all others, at the model's threshold. A figure with nothing to divide by is null."""

    label: str
    threshold: float | None = Field(description="Of a multi-label model. In any other, the likeliest label wins.")
    support: int = Field(description="The rows that have this label.")
    precision: Estimate | None
    recall: Estimate | None
    false_positives: int
    false_positive_rate: Estimate | None = Field(description="Among the rows that do not have this label.")
    roc_auc: Estimate | None


class Figures(BaseModel):
    """Of some rows, as fractions with 95% intervals. Without gold labels, only `count` and `predicted` are filled."""

    count: int
    predicted: dict[str, int] = Field(description="How many rows the model gave each label.")
    accuracy: Estimate | None
    roc_auc: Estimate | None = Field(description="The mean over the labels that have one.")
    labels: list[LabelFigures]


class Slice(Figures):
    """The rows that have one value in a column."""

    by: str
    value: str | None = Field(description="Null for the rows whose cell is empty.")
    is_worse: bool = Field(description="Whether its accuracy is below the other rows', after Holm's correction.")


class Flip(BaseModel):
    """A real text whose prediction an edit changed."""

    place: str = Field(description="Where the row is, such as `line 7`.")
    edit: Literal["deleted", "inserted"]
    texts: list[str] = Field(description="The text as it is in the table, or the two of a pair.")
    edited: list[str]
    gold: list[str] | None
    before: list[str] = Field(description="The predicted label. A multi-label model may have none, or several.")
    after: list[str]


class EditOutcome(BaseModel):
    """What one kind of edit did to real texts."""

    texts: int
    flips: int
    rate: Estimate | None = Field(description="`flips` over `texts`. Null if no text was edited.")
    control_rate: float | None = Field(description="The same for control words, in the same texts.")


class WordFinding(BaseModel):
    """A word or a phrase that passed its test.

    It was deleted from texts that hold it and are predicted as it speaks, and inserted into texts that do neither.
    """

    text: str
    label: str = Field(description="The label that it speaks for.")
    against: bool = Field(description="Whether it speaks against `label` instead, in a multi-label model.")
    count: int = Field(description="How many of the `studied_texts` hold it.")
    flips: int = Field(description="The predictions that changed when it was deleted.")
    mends: int | None = Field(description="Of those, the wrong ones that became right. Null without gold labels.")
    breaks: int | None = Field(description="Of those, the right ones that became wrong.")
    deletion: EditOutcome
    insertion: EditOutcome
    q: float = Field(description="The least false discovery rate at which it would be listed.")
    examples: list[Flip]


class IgnoredWord(BaseModel):
    """A word that should not matter. Here a flip is any change of the prediction."""

    text: str
    count: int
    deletion: EditOutcome
    insertion: EditOutcome
    moves_predictions: bool
    examples: list[Flip]


class ConfidentError(BaseModel):
    """A row on which the model is sure of an answer other than the table's."""

    place: str
    id: str | int | float | None
    texts: list[str]
    gold: list[str]
    predicted: list[str]
    label: str = Field(description="The label on which the model is most wrong.")
    probability: float = Field(description="That the model gives to `label`.")
    explanation: Explanation | None = Field(description="Of `label`. Null if the time ran out first.")


class AccuracyChange(BaseModel):
    """Of all rows if `by` is null, and else of a slice. Both models read the texts without the ignored words."""

    by: str | None
    value: str | None
    count: int
    old: float
    new: float
    low: float = Field(description="With `high`, the 95% interval of `new` less `old`.")
    high: float
    p_corrected: float
    failed: bool
    too_few_texts: bool = Field(description="Whether it fell by more than the margin, and chance could explain that.")


class NewReliance(BaseModel):
    """An entry of `relies_on` that flips the old model far less. The rates are of deletions and insertions together."""

    text: str
    label: str
    against: bool
    old_rate: float
    new_rate: float


class Gate(BaseModel):
    """The model against an older one."""

    passed: bool
    old: str
    old_fingerprint: str
    margin: float
    verdict: str = Field(description="In plain sentences, which include the `reasons`.")
    reasons: list[str] = Field(description="Why it failed.")
    changes: list[AccuracyChange]
    newly_relies_on: list[NewReliance]


class DebugReport(BaseModel):
    """All that `debug` found. `model_dump_json` gives the stored form."""

    format: Literal[1] = 1
    version: str = __version__
    debugged: str = Field(description="The model's name.")
    fingerprint: str
    labels: list[str]
    multi_label: bool
    table: str | None = Field(description="Null for data in memory.")
    by: list[str] = Field(description="The columns that it was asked to slice by.")
    long_text: LongText | None
    seed: int
    alpha: float = Field(description="The false discovery rate of each list, and the gate's chance of a false alarm.")
    finished: bool = Field(description="False if the budget of time ended the work. The same call goes on with it.")
    rows: int = Field(description="In the table. `overall.count` says how many were predicted.")
    failed_rows: int
    studied_texts: int = Field(description="The distinct texts, drawn at random, in which words were sought.")
    tested_words: int = Field(description="How many words and phrases were tried by editing texts.")
    accuracy: float | None = Field(description="Null without gold labels. `overall` has its interval.")
    overall: Figures
    slices: list[Slice]
    relies_on: list[WordFinding] = Field(description="The words that decide predictions, strongest first.")
    causes_errors: list[WordFinding] = Field(description="Those whose deletion mends more than it breaks.")
    errors: list[ConfidentError] = Field(description="The surest first.")
    ignored: list[IgnoredWord]
    accuracy_without_ignored: Estimate | None = Field(description="With the ignored words deleted, if there are any.")
    gate: Gate | None
    arguments: list[str] | None = Field(
        description="The table, `--model` and the reading flags, as a later command needs them. Null if the table or "
        "the model was a Python object."
    )
    trainable: bool = Field(description="Whether `whyword repair` can go on training this model.")
    warnings: list[Notice]

    def __str__(self) -> str:
        from whyword.views.debugging.plain import report_text

        return report_text(self)

    def __repr__(self) -> str:
        """The findings, since every field would fill many screens."""
        return str(self)

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        from whyword.views.debugging.page import notebook_report

        return notebook_report(self)

    def save_html(self, path: str | Path) -> None:
        """Write what a notebook shows as a page that needs no other file."""
        from whyword.views.debugging.page import save_report

        save_report(self, Path(path))
