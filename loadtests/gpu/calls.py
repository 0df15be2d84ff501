"""Model calls of made-up rows, below the tokenizer and the methods."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whyword.backends.backend import Backend
from whyword.backends.calls import Row
from whyword.backends.graphs import GateQuery, GraphName
from whyword.backends.onnx.packing import MaskedToken, TokenRow
from whyword.schema import Head, Precision

_ORDINARY_TOKEN_ID = 5  # The first past the control tokens.


@dataclass(frozen=True)
class CallKind:
    """A graph that has a budget of its own."""

    head: Head
    graph: GraphName
    precision: Precision | None = None

    def row(self, length: int) -> TokenRow:
        """A row of so many tokens, for such a call."""
        asked = MaskedToken(position=1, token_id=1) if self.head == "mask" else None
        return TokenRow((_ORDINARY_TOKEN_ID,) * length, (0,) * length, asked)

    def call(self, backend: Backend, rows: Sequence[Row]) -> None:
        """One call, whatever the budget."""
        if self.graph == "lrp":
            backend.traces(rows, [None] * len(rows), self.precision)
        elif self.graph == "ig":
            backend.gate_gradients(rows, [GateQuery(np.ones(row.size), label=0) for row in rows], self.precision)
        else:
            backend.logits(rows, self.precision)


CALL_KINDS = {
    "forward": CallKind("classify", "forward"),
    "forward in float32": CallKind("classify", "forward", "float32"),
    "lrp": CallKind("classify", "lrp"),
    "ig": CallKind("classify", "ig"),
    "masked": CallKind("mask", "forward"),
    "masked in float32": CallKind("mask", "forward", "float32"),
}
