"""What an audit finds. As JSON this is a stored format, which docs/audit.md describes."""

from typing import Literal

from pydantic import BaseModel, Field

from whyword.evaluation.audit.results import Result
from whyword.evaluation.statistics import Estimate, TestName
from whyword.schema import Importance, Notice
from whyword.version import __version__

Metric = Literal["accuracy", "roc_auc", "rbo_ext"]
Baseline = Literal["random", "word_length"]
IntervalMethod = Literal["bootstrap", "wilson", "exact", "too_few_texts"]
NAMES = {"accuracy": "accuracy", "roc_auc": "ROC AUC", "rbo_ext": "RBO_EXT", "token_f1": "token F1", "auprc": "AUPRC"}

FEWEST_TEXTS = 5
"""For an interval or a test. Four texts all point one given way by chance more often than one time in twenty."""


class Figure(Estimate, frozen=True):
    """With too few texts, `low` and `high` are the ends of the scale: no value is ruled out."""

    interval: IntervalMethod | None = Field(None, description="How it was made. Format 1 does not say.")

    @property
    def has_too_few_texts(self) -> bool:
        return self.count < FEWEST_TEXTS


class Agreements(BaseModel):
    """Each is null where no text defines it."""

    roc_auc: Figure | None
    rbo_ext: Figure | None
    token_f1: Figure | None
    auprc: Figure | None


class Baselines(BaseModel):
    random: Agreements
    word_length: Agreements


class Annotators(BaseModel):
    """Agreement over words between two people who marked the same texts, as the mean over such pairs."""

    texts: int
    kappa: float | None
    accuracy: float


class WrongReason(BaseModel):
    """A confident, correct prediction that disagrees with people."""

    id: str | None
    text: str
    label: str
    probability: float
    roc_auc: float | None
    rbo_ext: float | None
    top_words: list[str]
    marked_words: list[str]
    result: Result | None = Field(None, exclude=True)


class UnmarkedWord(BaseModel):
    """A word that the model leans on and people leave unmarked."""

    word: str
    texts: int
    strongest: int = Field(description="In how many of those it is the model's strongest word.")
    marked: int
    share: float = Field(description="Its mean share of a text's absolute scores.")


class Run(BaseModel):
    model: str
    fingerprint: str
    method: str

    @property
    def run(self) -> tuple[str, str]:
        return self.model, self.method


class Group(Agreements, Run):
    """One language of one run. Its own four agreements are by the results' `importance`."""

    language: str | None
    count: int
    truncated: int
    importance: Importance
    accuracy: Figure | None
    absolute: Agreements
    signed: Agreements
    baselines: Baselines
    token_f1_words: int | None = Field(description="How many top words token F1 takes: the mean span's length.")
    annotators: Annotators | None
    faithfulness: dict[str, Figure]
    wrong_reasons: list[WrongReason]
    unmarked_words: list[UnmarkedWord]

    @property
    def other_importance(self) -> Importance:
        return "signed" if self.importance == "absolute" else "absolute"

    @property
    def has_agreement(self) -> bool:
        return self.roc_auc is not None or self.rbo_ext is not None


class TestedDifference(BaseModel):
    metric: Metric
    test: TestName | None = Field(None, description="Format 1 does not say.")
    count: int
    difference: float
    low: float
    high: float
    p: float
    p_corrected: float
    significant: bool
    too_few_texts: bool = Field(False, description="Whether no difference, however large, would have been found.")


class Comparison(TestedDifference):
    """The first language's mean less the second's."""

    languages: tuple[str, str]
    paired: bool


class LanguageTest(Run):
    comparisons: list[Comparison]
    verdict: str
    most_different: list[list[Result]] = Field(default_factory=list, exclude=True)
    """A few texts with their translations: those whose agreement differs most between the languages."""
    typical: list[list[Result]] = Field(default_factory=list, exclude=True)


class BaselineComparison(TestedDifference):
    """The model's mean less the baseline's. `p` is one-sided."""

    language: str | None
    baseline: Baseline


class BaselineTest(Run):
    comparisons: list[BaselineComparison]
    verdict: str


class Spread(BaseModel):
    mean: float
    deviation: float | None


class Seeds(BaseModel):
    model: str
    method: str
    language: str | None
    runs: int
    accuracy: Spread | None
    roc_auc: Spread | None
    rbo_ext: Spread | None


class Correlation(BaseModel):
    """Of accuracy with agreement, where each group is a point."""

    metric: Metric
    points: int
    spearman: float
    spearman_p: float
    pearson: float
    pearson_p: float


class Change(BaseModel):
    """The new model's mean less the old one's, on the texts that both have."""

    method: str
    language: str | None
    metric: Metric
    count: int
    old: float
    new: float
    low: float
    high: float
    test: TestName | None = Field(None, description="Null with too few texts for one. Format 1 does not say.")
    p_corrected: float
    failed: bool
    too_few_texts: bool = Field(False, description="Whether it passed because its texts are too few to tell.")


class Gate(BaseModel):
    old: str
    new: str
    margin: float
    passed: bool
    verdict: str = Field("", description="Format 1 has none.")
    reasons: list[str]
    changes: list[Change]


class Audit(BaseModel):
    format: Literal[1, 2] = 2
    version: str = __version__
    alpha: float
    seed: int
    failed_rows: int
    groups: list[Group]
    baselines: Baselines = Field(description="Over the texts of all groups.")
    language_tests: list[LanguageTest]
    baseline_tests: list[BaselineTest] = []
    seeds: list[Seeds]
    correlations: list[Correlation]
    gate: Gate | None = None
    warnings: list[Notice]
