"""What an explain request will run. `auto` is settled here, by the request and the model alone."""

from dataclasses import dataclass, replace

from whyword.backends.graphs import GraphName
from whyword.methods.by_sentence import FEWEST_SAMPLES
from whyword.schema import GRADIENT_METHODS, ExplainRequest, NamedMethod, Precision, Scale
from whyword.tasks.explained_text import TextUnderExplanation

DEFAULT_SAMPLES = 500

MOST_SHORT_WORDS = 32
MOST_SHORT_TOKENS = 128
_SAMPLES_A_WORD = 6
_FEWEST_SHORT_SAMPLES = 80


@dataclass(frozen=True)
class Plan:
    method: NamedMethod
    scale: Scale
    samples: int
    by_sentence: bool = False
    """Whether `shapley` takes sentences first. All windows then share `samples`, and otherwise each has as many."""
    precision: Precision | None = None
    """Of the method's own rows."""

    @property
    def graph(self) -> GraphName:
        """Which the method's own rows run through."""
        if self.method == "lrp" or self.method == "ig":
            return self.method
        return "forward"

    @property
    def prediction_precision(self) -> Precision | None:
        """Of the whole text. `fast` leaves the prediction as `predict` gives it."""
        return None if self.precision == "fast" else self.precision

    def samples_a_window(self, windows: int) -> int:
        return max(FEWEST_SAMPLES, self.samples // windows) if self.by_sentence else self.samples


def make_plan(request: ExplainRequest, text: TextUnderExplanation) -> Plan:
    default_precision: Precision | None = "fast" if request.method == "auto" else None
    return replace(_plan_method(request, text), precision=request.precision or default_precision)


def _plan_method(request: ExplainRequest, text: TextUnderExplanation) -> Plan:
    samples = request.samples or DEFAULT_SAMPLES
    if request.method in GRADIENT_METHODS:
        return Plan(request.method, "logit", samples)
    if request.method != "auto":
        return Plan(request.method, request.scale or "probability", samples)

    scale = request.scale or "logit"
    if request.settle or request.tolerance is not None:
        return Plan("shapley", scale, samples)
    if _is_short(text):
        by_length = max(_FEWEST_SHORT_SAMPLES, _SAMPLES_A_WORD * len(text.players))
        return Plan("shapley", scale, request.samples or by_length)
    if text.classifier.backend.has_gradients:
        return Plan("ig", "logit", samples)
    return Plan("shapley", scale, samples, by_sentence=True)


def _is_short(text: TextUnderExplanation) -> bool:
    """Masking costs the words times the tokens, so both are bounded."""
    first, *later = text.windowed.windows
    return not later and len(text.players) <= MOST_SHORT_WORDS and first.length <= MOST_SHORT_TOKENS
