"""What an explain request will run. `auto` is settled here, by the request and the model alone."""

from dataclasses import dataclass, replace

from whyword.backends.graphs import GraphName
from whyword.methods.by_sentence import BY_SENTENCE, FEWEST_SAMPLES
from whyword.methods.method import Method
from whyword.methods.registry import find_method
from whyword.schema import ExplainRequest, Precision, Scale
from whyword.schema.requests import SCALE_NAMES
from whyword.tasks.explained_text import TextUnderExplanation

DEFAULT_SAMPLES = 500

MOST_SHORT_WORDS = 32
MOST_SHORT_TOKENS = 128
_SAMPLES_A_WORD = 6
_FEWEST_SHORT_SAMPLES = 80
_MOST_FUNCTION_SAMPLES = 6000

_GRAPHS: dict[str | None, GraphName] = {None: "forward", "relevance": "lrp", "to_gates": "ig"}
"""By `Method.gradients`."""


@dataclass(frozen=True)
class Plan:
    """A method, and what it runs with."""

    name: str
    method: Method
    scale: Scale
    samples: int
    precision: Precision | None = None
    """Of the method's own rows."""

    @property
    def by_sentence(self) -> bool:
        """Whether sentences are scored first. All windows then share `samples`, and otherwise each has as many."""
        return self.method is BY_SENTENCE

    @property
    def graph(self) -> GraphName:
        """Which the method's own rows run through."""
        return _GRAPHS[self.method.gradients]

    @property
    def reads_traces(self) -> bool:
        """Whether the method works from the LRP graph's pass, which gives the prediction too."""
        return self.graph == "lrp"

    @property
    def prediction_precision(self) -> Precision | None:
        """Of the whole text. `fast` leaves the prediction as `predict` gives it."""
        return None if self.precision == "fast" else self.precision

    @property
    def caption(self) -> str:
        """What its scores mean."""
        value_caption = self.method.value_caption if self.scale == "value" else None
        return (value_caption or self.method.caption).replace("{scale}", SCALE_NAMES[self.scale])

    def samples_a_window(self, windows: int) -> int:
        """The budget of each of so many windows."""
        return max(FEWEST_SAMPLES, self.samples // windows) if self.by_sentence else self.samples


def make_plan(request: ExplainRequest, text: TextUnderExplanation) -> Plan:
    """Fill in whatever the request leaves open."""
    plan = _auto_plan(request, text) if request.method == "auto" else plan_of(request.method, request)
    explains_value = text.classifier.description.has_values and request.scale != "probability"
    return replace(plan, scale="value") if explains_value else plan


def _auto_plan(request: ExplainRequest, text: TextUnderExplanation) -> Plan:
    plan = _choose(request, text)
    scale = "logit" if plan.method.gradients else request.scale or "logit"
    return replace(plan, scale=scale, precision=request.precision or "fast")


def plan_of(name: str, request: ExplainRequest) -> Plan:
    """What the request would run if it named that method."""
    method = find_method(name)
    scale = "logit" if method.gradients else request.scale or "probability"
    return Plan(name, method, scale, request.samples or DEFAULT_SAMPLES, request.precision)


def _choose(request: ExplainRequest, text: TextUnderExplanation) -> Plan:
    shapley = plan_of("shapley", request)
    if request.settle or request.tolerance is not None:
        return shapley
    if _is_short(text):
        by_length = max(_FEWEST_SHORT_SAMPLES, _SAMPLES_A_WORD * len(text.players))
        return replace(shapley, samples=request.samples or by_length)
    needs_masking = text.classifier.description.has_values and request.scale == "probability"
    if text.classifier.backend.has_gradients and not needs_masking:
        return plan_of("ig", request)
    if text.classifier.backend.tokens.window is not None:
        return replace(shapley, method=BY_SENTENCE)
    # A model without a window is a wrapped function, and most of those are cheap enough to part every word.
    by_length = max(DEFAULT_SAMPLES, min(_SAMPLES_A_WORD * len(text.players), _MOST_FUNCTION_SAMPLES))
    return replace(shapley, method=BY_SENTENCE, samples=request.samples or by_length)


def _is_short(text: TextUnderExplanation) -> bool:
    """Masking costs the words times the tokens, so both are bounded."""
    first_window, *later_windows = text.windowed.windows
    if later_windows:
        return False
    return len(text.players) <= MOST_SHORT_WORDS and first_window.length <= MOST_SHORT_TOKENS
