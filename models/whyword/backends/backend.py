"""The seam between whyword and a model: the logits of passages, their cost, and optionally gradients."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from whyword.arrays import Floats
from whyword.backends.calls import Budget, Row, count_tokens
from whyword.backends.graphs import TOKEN_COST, Arithmetic, GateGradient, GateQuery, GraphName, Trace
from whyword.backends.pace import Pace
from whyword.backends.tokenizer import CHARACTERS_A_TOKEN, ModelTokenizer, TextRow
from whyword.schema import Head, Precision
from whyword.text.words import Passage

_FEWEST_MADE_UP_TOKENS = 16
_TOKENS_A_SENTENCE = 32
_TOKENS_A_TEXT_CALL = 4096


@dataclass(frozen=True)
class ModelDescription:
    """What a model is, wherever it runs."""

    name: str
    head: Head | None
    labels: tuple[str, ...]
    multi_label: bool
    fingerprint: str
    """It changes when the model's outputs do."""
    device: str
    may_change: bool = False
    """Whether it runs as the user's own object, which can change behind a fingerprint that we took of it."""
    has_values: bool = False
    """Whether its raw outputs are its answers. It is a regression model or, with `multi_label`, a reranker."""

    @property
    def is_regression(self) -> bool:
        """Whether it has values and no probabilities."""
        return self.has_values and not self.multi_label

    @property
    def has_rivals(self) -> bool:
        """Whether its outputs share a softmax. Otherwise each stands alone."""
        return not self.multi_label and not self.has_values


class Backend(ABC):
    """Runs one model, a call at a time. Any number of threads may use it. To add one, see `TextBackend`.

    A call's `precision` is a request's. None is the backend's own way, in which predictions are made.
    """

    has_gradients = False
    """Whether it has `traces` and `gate_gradients`."""
    shares_calls = False
    """Whether the rows of several requests may stand in one call."""
    rows_ride_free = False
    """Whether more rows hardly lengthen a call, so that a small call should carry others' rows too."""
    may_need_pairs = False
    """Whether it may fail on a single text, as a reranking function does, so that a made-up input must be a pair."""
    read_ahead = 1
    """How many items of a batch are prepared together."""

    def __init__(self, description: ModelDescription, tokens: ModelTokenizer) -> None:
        self.description = description
        self.tokens = tokens
        shared_budget = self.budget("forward", None, shared=True)
        self._pace = Pace(fewest_tokens=shared_budget.tokens // 2)

    @abstractmethod
    def logits(self, rows: Sequence[Any], precision: Precision | None = None) -> Floats:
        """One call on rows from `tokens`. [rows, labels]."""

    @abstractmethod
    def budget(self, graph: GraphName, precision: Precision | None, *, shared: bool = False) -> Budget:
        """What a call may hold. `shared` is for one that other requests wait for."""

    @abstractmethod
    def _made_up_row(self, size: int) -> Row:
        """A row of so many tokens, to be timed."""

    def traces(
        self, rows: Sequence[Any], labels: Sequence[int | None], precision: Precision | None = None
    ) -> list[Trace]:
        """One call of the LRP graph. A label of None stands for the predicted one."""
        raise NotImplementedError

    def gate_gradients(
        self, rows: Sequence[Any], queries: Sequence[GateQuery], precision: Precision | None = None
    ) -> list[GateGradient]:
        """One call of the ig graph."""
        raise NotImplementedError

    def call(
        self, graph: GraphName, rows: Sequence[Row], queries: Sequence[Any], precision: Precision | None
    ) -> list[Any]:
        """One call of any graph, with a result for each row. A backward graph has a query for each row."""
        if graph == "lrp":
            return self.traces(rows, queries, precision)
        if graph == "ig":
            return self.gate_gradients(rows, queries, precision)
        return list(self.logits(rows, precision))

    def arithmetic(self, graph: GraphName, precision: Precision | None) -> Arithmetic | None:
        """What a call runs in, if that is known."""
        return None

    def why_not_fast(self, graph: GraphName) -> str | None:
        """Why `precision: fast` changes nothing for this graph, if it does not."""
        return "fast changed nothing, since a wrapped model has its own arithmetic"

    def noise(self, precision: Precision | None) -> float:
        """The root mean square of the forward graph's error in the log-odds, where it has been measured."""
        return 0.0

    def token_cost(self, graph: GraphName, precision: Precision | None) -> float:
        """In tokens of a prediction."""
        return TOKEN_COST[graph]

    def length_cost(self, row_size: float, graph: GraphName = "forward") -> float:
        """What a token costs in a row of so many tokens, in tokens of a short row in that graph."""
        return 1.0

    def seconds_per_token(self) -> float:
        """The pace of recent calls, under whatever load the machine had."""
        return self._known_pace().recent

    def idle_seconds_per_token(self) -> float:
        """The pace of the quickest calls so far."""
        return self._known_pace().idle

    def release_memory(self) -> None:  # noqa: B027
        """Free what earlier calls have left behind, if they leave anything."""

    def _known_pace(self) -> Pace:
        """The first time, it is measured on calls of its own."""
        while not self._pace.is_known:
            budget = self.budget("forward", None, shared=True)
            size = max(_FEWEST_MADE_UP_TOKENS, budget.tokens // budget.rows)
            size = min(size, self.tokens.window or size)
            self.logits([self._made_up_row(size)] * (budget.tokens // size))
        return self._pace


class TextBackend(Backend):
    """The base of a backend that takes texts. It needs one method, `passage_logits`, which one thread calls at a time.

    Each request has calls of its own, so that a text which breaks the model fails, and is quoted to, its sender alone.
    """

    def __init__(self, description: ModelDescription, tokens: ModelTokenizer, *, batch_size: int) -> None:
        self._batch_size = batch_size
        self._calling = threading.Lock()
        super().__init__(description, tokens)

    @abstractmethod
    def passage_logits(self, passages: Sequence[Passage]) -> Floats:
        """[passages, labels], for at most `batch_size` passages. Some may be empty."""

    def logits(self, rows: Sequence[TextRow], precision: Precision | None = None) -> Floats:
        with self._calling:
            began = time.perf_counter()
            logits = self.passage_logits([row.passage for row in rows])
            self._pace.record(time.perf_counter() - began, count_tokens(rows))
        return logits

    def budget(self, graph: GraphName, precision: Precision | None, *, shared: bool = False) -> Budget:
        of_a_full_batch = _TOKENS_A_SENTENCE * self._batch_size
        tokens = of_a_full_batch if shared else max(_TOKENS_A_TEXT_CALL, of_a_full_batch)
        return Budget(tokens, rows=self._batch_size)

    def _made_up_row(self, size: int) -> Row:
        word = "text".ljust(CHARACTERS_A_TOKEN)
        word_count = size - self.tokens.control_count(pair=self.may_need_pairs)
        passage = (word, word * (word_count - 1)) if self.may_need_pairs else (word * word_count,)
        return self.tokens.encode(passage).row
