"""What an audit finds. As JSON this is a stored format, which docs/audit.md describes."""

from typing import Literal, NamedTuple, get_args

from pydantic import BaseModel, Field

from whyword.evaluation.audit.results import Result
from whyword.evaluation.statistics import Estimate, TestName
from whyword.schema import Importance, Notice
from whyword.version import __version__

Metric = Literal["accuracy", "roc_auc", "rbo_ext"]
Baseline = Literal["random", "word_length"]
IntervalMethod = Literal["bootstrap", "wilson", "exact", "too_few_texts"]

METRICS: tuple[Metric, ...] = get_args(Metric)
"""Those that are tested. Token F1 and AUPRC are only reported."""
AGREEMENT_METRICS: tuple[Metric, ...] = ("roc_auc", "rbo_ext")
BASELINES: tuple[Baseline, ...] = get_args(Baseline)
METRIC_NAMES = {
    "accuracy": "accuracy",
    "roc_auc": "ROC AUC",
    "rbo_ext": "RBO_EXT",
    "token_f1": "token F1",
    "auprc": "AUPRC",
}

FEWEST_TEXTS = 5
"""For an interval or a test. Four texts all point one given way by chance more often than one time in twenty."""


class Figure(Estimate, frozen=True):
    """A mean over texts. With too few texts, `low` and `high` are the ends of the scale: no value is ruled out."""

    interval: IntervalMethod | None = Field(None, description="How it was made. Format 1 does not say.")

    @property
    def has_too_few_texts(self) -> bool:
        """Whether it is too uncertain to be shown with an interval, or tested."""
        return self.count < FEWEST_TEXTS


class Agreements(BaseModel):
    """How well one order of the words agrees with people. Each figure is null where no text defines it."""

    roc_auc: Figure | None
    rbo_ext: Figure | None
    token_f1: Figure | None
    auprc: Figure | None

    def figure(self, metric: str) -> Figure | None:
        """The field of that name."""
        figure: Figure | None = getattr(self, metric)
        return figure


class Baselines(BaseModel):
    """Agreement without a model: the mean over all orders of the words, and with longer words first."""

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
    """For the HTML report. The JSON leaves it out."""


class UnmarkedWord(BaseModel):
    """A word that the model leans on and people leave unmarked."""

    word: str
    texts: int
    strongest: int = Field(description="In how many of those it is the model's strongest word.")
    marked: int
    share: float = Field(description="Its mean share of a text's absolute scores.")


class RunName(NamedTuple):
    """A run is one model with one method."""

    model: str
    method: str


class RunFinding(BaseModel):
    """The fields that say which run a part of the audit is about."""

    model: str
    fingerprint: str
    method: str

    @property
    def run(self) -> RunName:
        """It is unique in an audit, since models of one name get a part of their fingerprints added to it."""
        return RunName(self.model, self.method)


class Group(Agreements, RunFinding):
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
    explains_values: bool = Field(False, description="If so, `faithfulness` is in the unit of the model's value.")
    wrong_reasons: list[WrongReason]
    unmarked_words: list[UnmarkedWord]

    @property
    def other_importance(self) -> Importance:
        """The kind of score that its own four agreements are not by."""
        return "signed" if self.importance == "absolute" else "absolute"

    @property
    def agreements_to_compare(self) -> dict[str, Agreements]:
        """What its own agreements are shown beside, by the name that a reader sees."""
        return {
            f"{self.other_importance} scores": getattr(self, self.other_importance),
            "word length": self.baselines.word_length,
            "random": self.baselines.random,
        }

    @property
    def has_agreement(self) -> bool:
        """Whether any of its texts has a rationale that defines a figure."""
        return self.roc_auc is not None or self.rbo_ext is not None


class TestedDifference(BaseModel):
    """A difference of means over `count` texts, with its 95% interval. `p_corrected` is after Holm's correction."""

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


class LanguageComparison(TestedDifference):
    """The first language's mean less the second's."""

    languages: tuple[str, str]
    paired: bool


class LanguageTest(RunFinding):
    """Whether one run differs between its languages."""

    comparisons: list[LanguageComparison]
    verdict: str
    most_different: list[list[Result]] = Field(default_factory=list, exclude=True)
    """A few texts with their translations: those whose agreement differs most between the languages."""
    typical: list[list[Result]] = Field(default_factory=list, exclude=True)
    """A few more, whose agreement differs as much as is usual."""


class BaselineComparison(TestedDifference):
    """The model's mean less the baseline's. `p` is one-sided."""

    language: str | None
    baseline: Baseline


class BaselineTest(RunFinding):
    """Whether one run agrees with people more than the baselines do."""

    comparisons: list[BaselineComparison]
    verdict: str


class Spread(BaseModel):
    """A mean over seeds, and their standard deviation if there are several."""

    mean: float
    deviation: float | None


class SeedSummary(BaseModel):
    """One language, over the `runs` that are seeds of the same model."""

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
    """Whether the `new` model may replace the `old`. It has `passed` if there are no `reasons` against that."""

    old: str
    new: str
    margin: float
    passed: bool
    verdict: str = Field("", description="Format 1 has none.")
    reasons: list[str]
    changes: list[Change]


class Audit(BaseModel):
    """All that an audit found. `model_dump_json` gives the stored form."""

    format: Literal[1, 2] = 2
    version: str = __version__
    alpha: float
    seed: int
    failed_rows: int
    groups: list[Group]
    baselines: Baselines = Field(description="Over the texts of all groups.")
    language_tests: list[LanguageTest]
    baseline_tests: list[BaselineTest] = []
    seeds: list[SeedSummary]
    correlations: list[Correlation]
    gate: Gate | None = None
    warnings: list[Notice]

    def __str__(self) -> str:
        from whyword.views.plain_audit import audit_text

        return audit_text(self)
