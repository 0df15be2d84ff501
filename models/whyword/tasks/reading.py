"""One text as a model reads it: its units, which of them the model sees, and the rows run for it so far."""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import compress, pairwise

import numpy as np

from whyword.arrays import Floats, Masks
from whyword.backends.onnx.engine import Trace
from whyword.backends.onnx.packing import Row, count_tokens
from whyword.backends.onnx.runner import Runner
from whyword.backends.onnx.tokens import Encoded
from whyword.errors import InvalidInput
from whyword.evaluation.features import word_features
from whyword.methods.lrp import token_shares
from whyword.methods.masked import MaskedText
from whyword.schema import ExplainRequest, Notice
from whyword.tasks.classifier import Classifier
from whyword.text.alignment import align
from whyword.text.masking import delete
from whyword.text.words import Passage, Span, split_sentences, split_subwords, split_words

_MOST_PLAYERS = 2048
_CHARACTERS_AT_ONCE = 500_000  # Bounds the memory, and the time between two looks at the deadline, of a huge budget.


class Reading:
    """`units` are all of the request's. `players` are those that a method can mask: not empty, and in the window.

    `inputs` are the unmasked text's rows, of which `encoded` is the first. `seen` is what they hold of `passage`.
    """

    def __init__(self, classifier: Classifier, request: ExplainRequest) -> None:
        self.classifier = classifier
        self.passage: Passage = (request.text,) if request.text_pair is None else (request.text, request.text_pair)
        self.labels, self.inputs, warnings = self._encode(request)
        self.encoded = self.inputs[0]
        self.units, notices = self._split(request)
        self.warnings = warnings + notices

        self.seen = self.encoded.passage[: len(self.passage)]
        read = [len(text) for text in self.seen]
        self.in_window = np.array(
            [unit.start < read[unit.segment] or unit.end <= read[unit.segment] for unit in self.units]
        )
        self.plays: Masks = self.in_window & np.array([unit.start < unit.end for unit in self.units])
        self.players = [
            unit._replace(end=min(unit.end, read[unit.segment])) for unit in compress(self.units, self.plays)
        ]
        if not self.players:
            raise InvalidInput("text: no word lies within the model's window; shorten what stands before the first")
        # A run of unknown characters is one token to some models, so the window alone does not bound the words.
        if len(self.players) > (most := max(_MOST_PLAYERS, classifier.manifest.window)):
            raise InvalidInput(
                f"text: the model reads {len(self.players):,} units of it, and at most {most:,} can be scored; "
                "shorten it, or use unit: sentence"
            )
        self.rows = self.tokens = 0
        self._logits: dict[Row, Floats] = {}

    @cached_property
    def shares(self) -> Floats:
        """[players, tokens]."""
        return token_shares(self.encoded.passage, self.players, self.encoded.spans)

    def features(self, scores: Floats, trace: Trace | None) -> Floats:
        """What a calibrator sees, [players, features]."""
        return word_features([player.text(self.passage) for player in self.players], scores, trace, self.shares)

    def spread(self, values: Floats) -> Floats:
        """[..., players] to [..., units], with 0 for the other units."""
        result = np.zeros((*values.shape[:-1], len(self.units)))
        result[..., self.plays] = values
        return result

    @property
    def whole(self) -> list[Row]:
        return [encoded.row for encoded in self.inputs]

    def trace(self, runner: Runner, label: int | None = None) -> list[Trace]:
        return self.adopt(runner.traces(self.whole, [label] * len(self.inputs)))

    def adopt(self, traces: list[Trace]) -> list[Trace]:
        """Count a pass of `whole` through the LRP graph, which also gives its logits."""
        self._count(self.whole)
        for row, trace in zip(self.whole, traces, strict=True):
            self._logits.setdefault(row, trace.logits)
        return traces

    def logits(self, runner: Runner, rows: Sequence[Row]) -> Floats:
        """[texts, labels], from as many rows for each text as `whole` has. Equal rows run once."""
        if new := [row for row in dict.fromkeys(rows) if row not in self._logits]:
            self._logits.update(zip(new, runner.logits(new), strict=True))
            self._count(new)
        return np.array([self._logits[row] for row in rows]).reshape(-1, len(self.labels))

    def masked(self, runner: Runner, label: int, traces: list[Trace] | None) -> MaskedText:
        """The text for a method. `traces` explain the predicted label."""
        passage = self.seen
        step = max(1, _CHARACTERS_AT_ONCE // sum(len(text) for encoded in self.inputs for text in encoded.passage))

        def probabilities(masks: Masks) -> Floats:
            logits = []
            for first in range(0, len(masks), step):
                variants = [
                    delete(passage, compress(self.players, gone)) for gone in (~masks[first : first + step]).tolist()
                ]
                logits.append(self.logits(runner, self._rows(variants)))
            return self.classifier.probabilities(np.concatenate(logits))[:, label]

        return MaskedText(
            [player.text(passage) for player in self.players],
            probabilities,
            joined=[False, *((a.segment, a.end) == (b.segment, b.start) for a, b in pairwise(self.players))],
            relevance=partial(self._relevance, runner, label, traces) if self.classifier.engine.has_lrp else None,
        )

    def _encode(self, request: ExplainRequest) -> tuple[Sequence[str], list[Encoded], list[Notice]]:
        """The labels, the inputs, and what the model cannot read of them."""
        encoded = self.classifier.encode(self.passage, ("text", "text_pair"))
        return self.classifier.manifest.labels, [encoded], self.classifier.warnings(encoded)

    def _rows(self, variants: Sequence[Passage]) -> list[Row]:
        return self.classifier.tokens.rows(variants)

    def _relevance(self, runner: Runner, label: int, traces: list[Trace] | None) -> tuple[Floats, float]:
        (own,) = traces if traces and traces[0].logits.argmax() == label else self.trace(runner, label)
        return self.shares @ own.relevance[:, 0], self.classifier.margin(own.logits, label)

    def _split(self, request: ExplainRequest) -> tuple[list[Span], list[Notice]]:
        if request.words is not None:
            return align(self.passage, request.words)
        if request.unit == "subword":
            return split_subwords(self.passage, self.classifier.tokens.offsets), []
        return (split_words if request.unit == "word" else split_sentences)(self.passage), []

    def _count(self, rows: Sequence[Row]) -> None:
        self.rows += len(rows)
        self.tokens += count_tokens(rows)
