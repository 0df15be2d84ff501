"""What a method declares of itself. All else in whyword goes by this, and not by a method's name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from whyword.methods.masked import Attribution

MethodFunction = Callable[..., Attribution]
"""It is called as `function(text, samples=…, seed=…)` with a `MaskedText`, and with the method's `options`."""


class Workload(NamedTuple):
    """One window that a method is about to explain."""

    words: int
    tokens: int
    samples: int
    may_stop: bool
    """Whether the request lets it stop early."""


class MethodCost(NamedTuple):
    """What a method needs for one window. The service admits requests by it."""

    masks: float = 0
    """The distinct masks that it runs."""
    gate_passes: int = 0
    """The openings at which it takes the gradient to the gates."""
    seconds: float = 0
    """Of its own arithmetic, on the core of docs/benchmarks.md."""
    memory: float = 0
    """Of its own arithmetic, in bytes."""
    draws: int = 0
    """Of the scores, if it gives error bars."""


def most_masks(words: int) -> int:
    """How many masks the words have. Past a million that is more than any budget, and is not counted."""
    return 1 << min(words, 20)


def cost_of_sampling(work: Workload) -> MethodCost:
    """Of a method that declares none: `samples` masks, and at least one for each word."""
    masks = max(work.samples, work.words + 1)
    return MethodCost(masks=min(masks, most_masks(work.words)))


def cost_of_gradients(work: Workload, *, gate_passes: int = 0) -> MethodCost:
    """Of a method that only shares each token's gradient among the words."""
    shares = work.words * work.tokens
    return MethodCost(gate_passes=gate_passes, seconds=2e-4 + 1e-8 * shares, memory=8 * shares)


@dataclass(frozen=True)
class Method:
    """A way to score words. A plain function stands for one with these defaults."""

    function: MethodFunction
    caption: str = "Each word's effect on the {scale}."
    """What a score means, for a reader. `{scale}` becomes "probability", "log-odds" or "value"."""
    cost: Callable[[Workload], MethodCost] = cost_of_sampling
    options: tuple[str, ...] = ()
    """The fields of the request that `function` takes as keywords, beside `samples` and `seed`."""
    gradients: Literal["relevance", "to_gates"] | None = None
    """Which of `MaskedText.gradients` it needs. It then runs only on models that have them, and always in logits."""
    value_caption: str | None = None
    """The caption for a model that gives values, where `caption` would not be true of one."""
