"""What callers get back. These types pass over fields that they do not know, so old programs read new replies."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from whyword.errors import Error, InvalidInput
from whyword.schema.requests import Importance, LongText, Scale, Unit

if TYPE_CHECKING:
    import pandas
    import shap

RESULT_FORMAT = 2
"""The version of an explanation as JSON, which docs/formats.md describes."""

Stop = Literal["exact", "samples", "tolerance", "settled"]
"""Why a method that may stop early took no more rows."""


def _optional(description: str) -> Any:
    """A field that JSON leaves out while it has no value."""
    return Field(None, description=description, exclude_if=lambda value: value is None)


def _optional_map(description: str) -> Any:
    """A mapping that JSON leaves out while it is empty."""
    return Field(default_factory=dict, description=description, exclude_if=lambda mapping: not mapping)


class Reply(BaseModel):
    """The base of every reply. It cannot be changed, and holds only numbers that JSON can."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Notice(Reply):
    """A warning or an error. Programs read `code`, and people read `message`."""

    code: str
    message: str


class Failure(Reply):
    """An error in the place of a result: the body of a refusal, or one item of a batch."""

    error: Notice

    @classmethod
    def of(cls, error: Error) -> "Failure":
        """The reply that stands for a raised error."""
        return cls(error=Notice(code=error.code, message=error.message))

    def __str__(self) -> str:
        from whyword.views.plain import failure_text

        return failure_text(self)


class Prediction(Reply):
    """What the model says of one text."""

    label: str = Field(
        description="The most probable label, among `labels` if there are any. With `value`, the name of its target."
    )
    probabilities: dict[str, float] = Field(
        description="Empty from a regression model. From a reranker, the sigmoid of `value`."
    )
    labels: list[str] | None = _optional("From a multi-label model: every label that reaches its threshold.")
    thresholds: dict[str, float] = _optional_map("With `labels`: those of the model's thresholds that are not 0.5.")
    value: float | None = _optional("From a regression model or a reranker: its raw output for `label`.")
    values: dict[str, float] = _optional_map("With `value`: the raw output for each target.")
    warnings: list[Notice] = Field(default_factory=list, exclude_if=lambda warnings: not warnings)

    def chosen_labels(self) -> list[str]:
        """A multi-label model's `labels`, which may be none. Another classifier has one, and a regression none."""
        if not self.probabilities:
            return []
        return [self.label] if self.labels is None else self.labels

    def __str__(self) -> str:
        from whyword.views.plain import prediction_text

        return prediction_text(self)


class Word(Reply):
    """One word, or whatever `unit` was asked for. `start` and `end` count the characters of its text.

    If `long_text: cut` left it unread, its `score`, `normalised` and `rank` are null.
    """

    text: str
    start: int
    end: int
    segment: int = Field(0, description="1 for a word of `text_pair`.")
    score: float | None = Field(description="Above zero speaks for the label, or raises the value.")
    normalised: float | None = Field(description="Importance, min-max within the text.")
    rank: int | None = Field(description="1 is the strongest. Scores within a millionth of the largest tie.")
    error: float | None = _optional("The score's standard error, from shapley and lime.")
    highlight: float | None = _optional("The chance that a person would mark the word. Not the model's reason.")
    keyword: float | None = _optional("The chance that a person would rank the word. Not the model's reason.")


class ResolvedRationale(Reply):
    """A rationale as indices into `words`."""

    span: list[int] | None = None
    rank: list[list[int]] | None = None

    def ranked_words(self) -> list[int]:
        """The indices in `rank`, the most important first."""
        return [index for tie in self.rank or () for index in tie]

    def places(self) -> dict[int, int]:
        """For each ranked word's index, its place from 1. Tied words share a place, and the next does not skip."""
        return {index: place for place, tie in enumerate(self.rank or (), start=1) for index in tie}


class Interval(Reply):
    """The range in which a figure plausibly lies."""

    low: float
    high: float


class Agreement(Reply):
    """How well the scores agree with the rationale, from 0 to 1. A metric that is undefined is null, with a warning."""

    rbo_ext: float | None
    roc_auc: float | None
    rbo_ext_interval: Interval | None = _optional("95%, over the uncertainty of the scores.")
    roc_auc_interval: Interval | None = _optional("95%, over the uncertainty of the scores.")


class Erasure(Reply):
    """Falls in the label's probability (DeYoung et al. 2020), from -1 to 1.

    On the scale `value`, how far the value moves in either direction, from 0 up.
    """

    comprehensiveness: float = Field(description="When the words are deleted. Higher is more faithful.")
    sufficiency: float = Field(description="When only they are kept. Lower is more faithful.")


class Faithfulness(Reply):
    """Whether the model really used the words, measured by erasing them."""

    top_words: Erasure = Field(description="For the `top_k` words.")
    aopc: Erasure = Field(description="The mean for the top 1, 5, 10, 20 and 50% of the words.")
    rationale: Erasure | None = Field(None, description="For the person's span, or else their ranked words.")


class Counterfactual(Reply):
    """The fewest deletions found after which the explained label is no longer predicted or, if it was not, is."""

    words: list[int] = Field(description="The deleted ones, as rising indices into the explanation's `words`.")
    text: str = Field(description="What is left.")
    text_pair: str | None = _optional("What is left of the second text.")
    prediction: Prediction = Field(description="What `predict` gives for that.")


class Settings(Reply):
    """The options that an explanation was made with, after defaults were filled in."""

    unit: Unit
    importance: Importance
    samples: int
    rbo_p: float
    top_k: int
    tolerance: float | None = _optional("As in the request.")
    settle: bool | None = _optional("As in the request.")
    counterfactual: bool | None = _optional("As in the request.")
    auto: bool = Field(False, description="Whether `auto` chose the method.")
    scale: Scale = Field("probability", description="The unit of the scores and of `base_value`.")
    long_text: LongText | None = _optional("How a text past the model's window was read. Absent if it fitted.")


class Provenance(Reply):
    """Which model and software made an explanation, and how much work that took."""

    model: str
    fingerprint: str
    calibrator: str | None = _optional("A digest of the calibrator that gave `highlight` and `keyword`.")
    version: str = Field(description="Of whyword.")
    format: int = Field(description="Of this result.")
    device: str
    precision: str | None = _optional("The arithmetic behind the scores: float32, float16 or int8.")
    seed: int
    rows: int = Field(description="The distinct inputs that the model ran.")
    tokens: int = Field(description="Their tokens.")
    stopped: str | None = _optional("Why shapley took no more rows: exact, samples, tolerance or settled.")
    windows: int | None = _optional("In how many windows the text was read, if in more than one.")


class Explanation(Reply):
    """The reply of `explain`, and a line of a result file."""

    text: str
    text_pair: str | None = _optional("As in the request.")
    options: list[str] | None = _optional("As in the request.")
    prediction: Prediction
    label: str = Field(description="The class or the target that is explained.")
    method: str = Field(description="The method that ran. A later service may name others.")
    caption: str | None = _optional("What the method's scores mean, in a sentence for a reader.")
    base_value: float = Field(description="What no word accounts for.")
    words: list[Word]
    rationale: ResolvedRationale | None = None
    agreement: Agreement | None = None
    faithfulness: Faithfulness | None = _optional("On request.")
    counterfactual: Counterfactual | None = Field(
        None, description="On request. It is then null, with a warning, if none was found."
    )
    settings: Settings
    warnings: list[Notice] = Field(default_factory=list)
    provenance: Provenance

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, content: Any) -> Any:
        """Format 1 does not name its scale. `lrp` was in logits, and every other method in probability."""
        is_of_lrp = isinstance(content, dict) and content.get("method") == "lrp"
        if is_of_lrp and isinstance(content.get("settings"), dict) and content["settings"].get("scale") != "value":
            return {**content, "settings": {**content["settings"], "scale": "logit"}}
        return content

    @model_serializer(mode="wrap")
    def _without_unasked(self, serialise: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        """A null `counterfactual` says that none was found. A return type here would replace the JSON schema."""
        content = serialise(self)
        if self.counterfactual is None and not self.settings.counterfactual:
            content.pop("counterfactual", None)
        return content

    def strongest_words(self, count: int) -> list[Word]:
        """Up to `count` of the words that were read, by their rank. Tied words are in the text's order."""
        ranked = [word for word in self.words if word.rank is not None]
        return sorted(ranked, key=lambda word: word.rank or 0)[:count]

    def __str__(self) -> str:
        from whyword.views.plain import explanation_text

        return explanation_text(self)

    def _repr_html_(self) -> str | None:
        """What a notebook shows. A light install may lack jinja2, and None then tells it to show the text."""
        if not find_spec("jinja2"):
            return None
        from whyword.views.card import notebook_card

        return notebook_card(self)

    def save_html(self, path: str | Path) -> None:
        """Write what a notebook shows as a page that needs no other file."""
        if not find_spec("jinja2"):
            raise InvalidInput("HTML needs one more package: pip install jinja2", code="missing_extra")
        from whyword.views.card import save_card

        save_card(self, Path(path))

    def to_dataframe(self) -> "pandas.DataFrame":
        """A row for each word. With a rationale, the columns `marked` and `ranked` hold it.

        With a counterfactual, `deleted` holds its words.
        """
        from whyword.views.frame import frame

        return frame(self)

    def to_shap(self) -> "shap.Explanation":
        """The words that the model read, for `shap.plots.text`, `bar` and `waterfall`."""
        from whyword.views.shap_values import shap_values

        return shap_values(self)


class BatchReply(Reply):
    """A result for each request, in the same order."""

    results: list[Explanation | Failure]


class ModelInfo(Reply):
    """What a model is, and what it can be asked."""

    name: str
    labels: list[str] = Field(description="Its classes, or the targets of its values.")
    multi_label: bool = Field(description="Whether each label has a probability of its own, as a reranker's one has.")
    thresholds: dict[str, float] = _optional_map("If so, the least probability at which each label is predicted.")
    has_values: bool = Field(False, description="Whether it is a regression model or a reranker, and gives a `value`.")
    window: int = Field(description="The most tokens that the model reads at once.")
    methods: list[str] = Field(description="Those that can be named, beside `auto`.")
    device: str
    fingerprint: str
    calibrator: str | None = _optional("A digest of its calibrator, if it has one.")
    verbs: list[str] = Field(description="Which of predict, choose, probe and explain it answers.")

    @property
    def is_regression(self) -> bool:
        """Whether it has values and no probabilities."""
        return self.has_values and not self.multi_label


class ModelList(Reply):
    """The models that a service holds."""

    models: list[ModelInfo]
