"""What an audit finds. As JSON this is a stored format, which docs/audit.md describes."""

from typing import Literal

from pydantic import BaseModel, Field

from whyword.evaluation.audit.results import Result
from whyword.evaluation.statistics import Estimate
from whyword.schema import Importance, Notice
from whyword.version import __version__

Metric = Literal["accuracy", "roc_auc", "rbo_ext"]
NAMES = {"accuracy": "accuracy", "roc_auc": "ROC AUC", "rbo_ext": "RBO_EXT", "token_f1": "token F1", "auprc": "AUPRC"}


class Agreements(BaseModel):
    """Each is null where no text defines it."""

    roc_auc: Estimate | None
    rbo_ext: Estimate | None
    token_f1: Estimate | None
    auprc: Estimate | None


class Baselines(BaseModel):
    random: Agreements
    word_length: Agreements


class Annotators(BaseModel):
    """Agreement over words between two people who marked the same texts, as the mean over such pairs."""

    texts: int
    kappa: float | None
    accuracy: float


class WrongReason(BaseModel):
    """A confident, correct prediction that agrees little with people."""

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
    accuracy: Estimate | None
    absolute: Agreements
    signed: Agreements
    baselines: Baselines
    token_f1_words: int | None = Field(description="How many top words token F1 takes: the mean span's length.")
    annotators: Annotators | None
    faithfulness: dict[str, Estimate]
    wrong_reasons: list[WrongReason]
    unmarked_words: list[UnmarkedWord]


class Comparison(BaseModel):
    """The first language's mean less the second's."""

    metric: Metric
    languages: tuple[str, str]
    paired: bool
    count: int
    difference: float
    low: float
    high: float
    p: float
    p_corrected: float
    significant: bool


class LanguageTest(Run):
    comparisons: list[Comparison]
    verdict: str
    parallel: list[list[Result]] = Field(default_factory=list, exclude=True)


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
    p_corrected: float
    failed: bool


class Gate(BaseModel):
    old: str
    new: str
    margin: float
    passed: bool
    reasons: list[str]
    changes: list[Change]


class Audit(BaseModel):
    format: Literal[1] = 1
    version: str = __version__
    alpha: float
    seed: int
    failed_rows: int
    groups: list[Group]
    baselines: Baselines = Field(description="Over the texts of all groups.")
    language_tests: list[LanguageTest]
    seeds: list[Seeds]
    correlations: list[Correlation]
    gate: Gate | None = None
    warnings: list[Notice]
