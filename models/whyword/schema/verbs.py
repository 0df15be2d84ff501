"""The one table of verbs, and what each verb takes and gives. Routes, gRPC, the clients and `ModelInfo` follow it.

A new verb for a model needs its request, its reply and its entry here, its job in `tasks/`, and its call in the .proto.
Give each required field of the request an example: the service warms up with it.

The request and the reply of `explain` are large, and stand in `requests` and `replies`.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, Field

from whyword.schema.replies import (
    Agreement,
    BatchReply,
    Explanation,
    ModelList,
    Notice,
    Prediction,
    Reply,
    ResolvedRationale,
)
from whyword.schema.requests import (
    BatchRequest,
    Depth,
    ExplainRequest,
    Head,
    Importance,
    Items,
    LongTextRule,
    Masking,
    ModelRequest,
    Number,
    Persistence,
    Rationale,
    Request,
    Text,
    must_be,
)

ReplyType = TypeVar("ReplyType", bound=BaseModel, covariant=True)

Pair = Annotated[list[Text], Field(min_length=2, max_length=2)]
TextOrPair = Annotated[Text | Pair, must_be("a text in valid Unicode, or a list of two for a pair")]


class PredictRequest(ModelRequest):
    """Texts to classify. An item that is a list of two texts is a pair."""

    texts: Items[TextOrPair] = Field(examples=[["En varm, sjov film."]])
    long_text: LongTextRule = None


class Predictions(Reply):
    """One for each text, in order."""

    predictions: list[Prediction]


class ChooseRequest(ModelRequest):
    """A question and its options, for a multiple-choice model."""

    question: Text = Field(
        description="It may be blank, if the options stand alone.", examples=["Where do you go to catch a plane?"]
    )
    options: Items[Text] = Field(min_length=2, examples=[["bakery", "airport"]])
    long_text: LongTextRule = None


class Choice(Reply):
    """The option that the model picks, and the probability of each."""

    index: int = Field(description="Of the best option, from 0. Of equal ones, the first.")
    probabilities: list[float] = Field(description="In the options' order.")
    warnings: list[Notice] = Field(default_factory=list)

    def __str__(self) -> str:
        from whyword.views.plain import choice_text

        return choice_text(self)


class ProbeRequest(ModelRequest):
    """Statements for a masked language model to rank."""

    statements: Items[Text] = Field(min_length=1, examples=[["You can drink stones.", "You can drink water."]])
    masking: Masking = Field("token", description="With `word`, the rest of a token's word is masked along with it.")


class ProbedWord(Reply):
    """One word of a statement. `start` and `end` count code points."""

    text: str
    start: int
    end: int
    log_likelihood: float = Field(description="The word's share of the statement's.")


class Statement(Reply):
    """How likely the model finds one statement."""

    text: str
    log_likelihood: float = Field(description="The sum over its tokens of log P(token | the others).")
    rank: int = Field(description="1 is the most likely. Equal ones share a rank.")
    tokens: int = Field(description="How many terms that sum has.")
    words: list[ProbedWord]
    warnings: list[Notice] = Field(default_factory=list)


class Probe(Reply):
    """The statements, in the request's order."""

    statements: list[Statement]

    def __str__(self) -> str:
        from whyword.views.plain import probe_text

        return probe_text(self)


class ScoreRequest(Request):
    """A rationale to compare with scores that you already have. No model runs."""

    scores: Items[Number | None] = Field(
        min_length=1, description="Each word's `score`, in order. A null one is left out.", examples=[[0.1, 0.7]]
    )
    rationale: Rationale = Field(description="By word indices alone.", examples=[{"span": [1], "rank": [1]}])
    importance: Importance = "absolute"
    rbo_p: Persistence = 0.68
    top_k: Depth = 5


class ScoreReply(Reply):
    """How well the scores agree with the rationale."""

    rationale: ResolvedRationale
    agreement: Agreement
    chance: Agreement = Field(description="What scores in a random order get, on average.")
    warnings: list[Notice] = Field(default_factory=list)


@dataclass(frozen=True)
class Verb(Generic[ReplyType]):
    """One thing that a caller can ask."""

    name: str
    summary: str
    request: type[Request] | None
    """None if it takes nothing."""
    reply: type[ReplyType]
    heads: tuple[Head, ...] = ()
    """The heads that answer it, if it is one piece of work for one model. `tasks.<name>` then has its job.

    With several, `head_for` must tell which of them a request needs.
    """

    @property
    def http_method(self) -> str:
        """GET or POST."""
        return "POST" if self.request else "GET"

    @property
    def path(self) -> str:
        """Its HTTP route."""
        return "/v1/" + self.name.replace("_", "/")

    @property
    def rpc(self) -> str:
        """Its gRPC method."""
        return self.name.title().replace("_", "")

    def example(self) -> Any:
        """The request in which each required field has its first example."""
        assert self.request is not None
        fields = self.request.model_fields.items()
        examples = {name: field.examples[0] for name, field in fields if field.is_required() and field.examples}
        return self.request.model_validate(examples)


PREDICT = Verb("predict", "Classify texts", PredictRequest, Predictions, heads=("classify",))
CHOOSE = Verb("choose", "Pick the best of several options", ChooseRequest, Choice, heads=("choice",))
PROBE = Verb("probe", "Rank statements by pseudo-log-likelihood", ProbeRequest, Probe, heads=("mask",))
EXPLAIN = Verb("explain", "Explain one text", ExplainRequest, Explanation, heads=("classify", "choice"))
EXPLAIN_BATCH = Verb("explain_batch", "Explain several texts", BatchRequest, BatchReply)
AGREEMENT = Verb("agreement", "Compare a rationale with existing scores", ScoreRequest, ScoreReply)
MODELS = Verb("models", "List the served models", None, ModelList)

VERBS: tuple[Verb[BaseModel], ...] = (PREDICT, CHOOSE, PROBE, EXPLAIN, EXPLAIN_BATCH, AGREEMENT, MODELS)


def verb_of(request: Request) -> Verb[BaseModel]:
    """The verb that takes such a request."""
    return next(verb for verb in VERBS if verb.request and isinstance(request, verb.request))


def verbs_of(head: Head | None) -> list[str]:
    """The names of the verbs that a model with this head answers."""
    return [verb.name for verb in VERBS if head in verb.heads]


def head_for(request: ModelRequest) -> Head:
    """The head that a model needs for this request."""
    if isinstance(request, ExplainRequest):
        return "choice" if request.options else "classify"
    return verb_of(request).heads[0]
