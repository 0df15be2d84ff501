"""What callers send. These types refuse whatever they do not know."""

import operator
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypedDict, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    Strict,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

Scale = Literal["probability", "logit", "value"]
LongText = Literal["mean", "max", "cut"]
Precision = Literal["float32", "fast"]
Unit = Literal["word", "subword", "sentence"]
Importance = Literal["absolute", "signed"]
Masking = Literal["token", "word"]
Head = Literal["classify", "choice", "mask"]
"""A row's outputs: a logit for each label, one option's score, or one masked token's log-probability."""

SCALE_NAMES: dict[Scale, str] = {"probability": "probability", "logit": "log-odds", "value": "value"}
"""As a sentence has them."""
METHOD_NAME = "[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
MOST_SAMPLES = 65_536
MOST_CHARACTERS = 1_000_000
"""Of one text, wherever the model runs. A long novel has about as many."""
SURROGATE = re.compile("[\ud800-\udfff]")
"""Half of a UTF-16 pair. Python's strings can hold one, and no valid text does."""


def _as_whole_number(value: Any) -> Any:
    """JSON's 5.0 and numpy's integers are whole numbers. `true` and "5" are not."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    is_of_another_integer_type = hasattr(value, "__index__") and not isinstance(value, int)
    return operator.index(value) if is_of_another_integer_type else value


def _require_valid_unicode(text: str) -> str:
    surrogate = SURROGATE.search(text)
    if surrogate:
        raise ValueError(f"character {surrogate.start()} is half of a surrogate pair; send valid Unicode")
    return text


def must_be(what: str) -> WrapValidator:
    """One plain message, where a union would give one for each of its members."""

    def validate(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(f"must be {what}") from None

    return WrapValidator(validate)


Element = TypeVar("Element")
Items = Annotated[list[Element], Field(fail_fast=True)]
"""A list whose check stops at the first fault. Gathering a million faults takes seconds and a gigabyte."""
Whole = BeforeValidator(_as_whole_number)
"""Lets a strict integer be given as 5.0 or as one of numpy's."""
Index = Annotated[int, Field(strict=True, ge=0, lt=2**31), Whole]
Text = Annotated[str, Strict(), AfterValidator(_require_valid_unicode)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Flag = Annotated[bool, Strict()]
Timeout = Annotated[
    Annotated[Number, Field(gt=0)] | None,
    Field(description="The deadline in seconds. The service's own is the default and the upper limit."),
]
Persistence = Annotated[Number, Field(gt=0, lt=1, description="RBO's persistence.")]
Depth = Annotated[int, Field(strict=True, ge=1, lt=2**31, description="How many top words count."), Whole]
MethodName = Annotated[str, Field(strict=True, pattern=f"^{METHOD_NAME}$"), must_be("a method's name, such as auto")]
"""Which names there are is known only where the model runs."""
ModelName = Annotated[
    Text | None, Field(description="One of the served models. The default is the first that can answer.")
]
LongTextRule = Annotated[
    LongText | None,
    Field(
        description="For a text past the model's window. `mean` averages the windows' logits by length, with `max` "
        "the surest window decides, and `cut` reads one window. The default is `mean`; `max` for a multi-label model "
        "or a reranker."
    ),
]


class Request(BaseModel):
    """The base of all that callers send. It is frozen, and refuses a field that it does not know."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class ModelRequest(Request):
    """One piece of work for one model."""

    model: ModelName = None
    timeout: Timeout = None


class TextRange(Request):
    """The code points from `start` up to `end`, in `text` (segment 0) or in `text_pair` (segment 1)."""

    start: Index
    end: Index
    segment: Annotated[int, Field(strict=True, ge=0, le=1), Whole] = 0


Mark = Index | Text | TextRange
"""How a rationale names a word."""
_A_MARK = 'a word\'s index from 0, its text, or a range such as {"start": 3, "end": 7}'


class Rationale(Request):
    """The words that a person gave as the reason, each by its index, its text or a range."""

    span: Items[Annotated[Mark, must_be(_A_MARK)]] | None = Field(
        None, description="The marked words. A phrase or a range covers every word that it touches."
    )
    rank: Items[Annotated[Mark | Items[Mark], must_be(f"{_A_MARK}, or a list of these for a tie")]] | None = Field(
        None, description="Their order, strongest first. An inner list is a tie."
    )


class ExplainRequest(ModelRequest):
    """A text, and how to explain the model's label for it."""

    text: Text = Field(examples=["En varm, sjov film."])
    text_pair: Text | None = Field(None, description="The second text, for a model that reads pairs.")
    options: Annotated[Items[Text], Field(min_length=2)] | None = Field(
        None, description="For a multiple-choice model. `text` is then the question, and the options are the labels."
    )
    method: MethodName = Field(
        "auto",
        description="One of the model's `methods`, or `auto`: `shapley` on a short text, and `ig` on a long one.",
        examples=["auto"],
    )
    label: Text | None = Field(
        None,
        description="The class to explain, or a regression model's target. The default is the predicted class, "
        "or the first target.",
    )
    unit: Unit = "word"
    words: Annotated[Items[Text], Field(min_length=1)] | None = Field(
        None, description="Your own units, in order. They take the place of `unit`'s."
    )
    samples: Annotated[int, Field(strict=True, ge=2, le=MOST_SAMPLES), Whole] | None = Field(
        None,
        description="The budget for each window: lime's num_samples, shap's max_evals, shapley's most rows. "
        "The default goes by the text's length under `auto`, and is else 500.",
    )
    scale: Scale | None = Field(
        None,
        description="What a masking method explains: the label's probability, or its log-odds. "
        "The default is `logit` under `auto`, and else `probability`. `lrp` and `ig` are always in logits. "
        "For a regression model or a reranker, every method explains the `value`.",
    )
    long_text: LongTextRule = None
    precision: Precision | None = Field(
        None,
        description="`fast` is the quickest arithmetic that holds the stated error on this device. It is the default "
        "under `auto`. Otherwise that is float32, or on a GPU float16 for the masking methods.",
    )
    seed: Annotated[int, Field(strict=True, ge=0, lt=2**32), Whole] = 0
    importance: Importance = Field("absolute", description="Which scores `normalised`, `rank` and agreement use.")
    rationale: Rationale | None = None
    rbo_p: Persistence = 0.68
    top_k: Depth = 5
    tolerance: Annotated[Number, Field(gt=0)] | None = Field(
        None, description="shapley stops once no word's standard error is above this."
    )
    settle: Flag = Field(False, description="shapley stops once it is 95% sure which the `top_k` words are.")
    faithfulness: Flag = Field(False, description="Also measure comprehensiveness and sufficiency.")
    counterfactual: Flag = Field(False, description="Also look for the fewest deletions that change the label.")

    @staticmethod
    def fields(item: Any, defaults: Mapping[str, Any]) -> Any:
        """The unchecked fields of a batch's item, which is a text, a mapping or a request, over `defaults`."""
        if isinstance(item, str):
            item = {"text": item}
        elif isinstance(item, ExplainRequest):
            item = item.model_dump(exclude_unset=True)
        return {**defaults, **item} if isinstance(item, Mapping) else item


class ExplainOptions(TypedDict, total=False):
    """The keyword arguments of `explain`: the fields of `ExplainRequest`, for type checkers."""

    text_pair: str | None
    options: Sequence[str] | None
    model: str | None
    method: str
    label: str | None
    unit: Unit
    words: Sequence[str] | None
    samples: int | None
    scale: Scale | None
    long_text: LongText | None
    precision: Precision | None
    seed: int
    timeout: float | None
    importance: Importance
    rationale: Rationale | Mapping[str, Any] | None
    rbo_p: float
    top_k: int
    tolerance: float | None
    settle: bool
    faithfulness: bool
    counterfactual: bool


class BatchRequest(Request):
    """Several explain requests under one deadline."""

    items: list[Any] = Field(description="Explain requests. A wrong one fails alone.")
    timeout: Timeout = None
