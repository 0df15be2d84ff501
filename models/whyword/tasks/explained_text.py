"""The text of an explain request: its units, which of them the model reads, and in which windows."""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress

import numpy as np

from whyword.arrays import Floats, Masks
from whyword.backends.graphs import Trace
from whyword.backends.runner import Runner
from whyword.errors import InvalidInput
from whyword.evaluation.features import WordTrace, word_features
from whyword.methods.masked import MaskedText
from whyword.schema import ExplainRequest, Notice, Scale
from whyword.tasks.checks import require_options, require_words
from whyword.tasks.choose import option_labels
from whyword.tasks.classifier import Classifier
from whyword.tasks.explained_window import QuestionWindow, WindowUnderExplanation
from whyword.tasks.windows import Window, WindowedText
from whyword.text.alignment import align
from whyword.text.windows import Piece
from whyword.text.words import Passage, Span, SpanIndex, split_sentences, split_subwords, split_words

_MOST_UNITS_A_WINDOW = 2048
"""A run of unknown characters is one token to some models, so the window alone does not bound the words."""


class TextUnderExplanation:
    """`units` are all of the request's. `players` are those that a method can mask: not empty, and read.

    With options, the text is a question, the options are its labels, and only the question has units.
    """

    def __init__(self, classifier: Classifier, request: ExplainRequest) -> None:
        self.classifier = classifier
        self.passage: Passage = (request.text,) if request.text_pair is None else (request.text, request.text_pair)
        for text, field in zip(self.passage, ("text", "text_pair"), strict=False):
            require_words(text, field)
        options = request.options or []
        require_options(options)
        self.labels: Sequence[str] = option_labels(options) or classifier.description.labels
        self.windowed = WindowedText(classifier, [*self.passage, *options], request.long_text)
        self.units, self._alignment_warnings = self._split(request)

        self.is_read = self._which_are_read()
        self.plays: Masks = self.is_read & np.array([unit.start < unit.end for unit in self.units])
        self.players = list(compress(self.units, self.plays))
        if not self.players:
            raise InvalidInput(
                "no word lies within the model's window; shorten what stands before the first", field="text"
            )

        window_class = QuestionWindow if options else WindowUnderExplanation
        index = SpanIndex(self.players)
        self.windows = [
            window_class(classifier, window, self.players, self._within(window, index))
            for window in self.windowed.windows
        ]

    def require_few_units(self) -> None:
        """Refuse a window with more units than a method can score at once."""
        most = max(_MOST_UNITS_A_WINDOW, self.classifier.backend.tokens.window or 0)
        largest = max(window.player_count for window in self.windows)
        if largest > most:
            raise InvalidInput(
                f"the model reads {largest:,} units of it at once, and at most {most:,} can be scored; "
                "shorten it, or use unit: sentence",
                field="text",
            )

    @cached_property
    def sentences_a_window(self) -> list[int]:
        """How many sentences reach into each window."""
        index = SpanIndex(split_sentences(self.passage))
        return [sum(map(len, self._within(window, index))) for window in self.windowed.windows]

    @cached_property
    def deletable(self) -> list[int]:
        """The indices of the units that are not empty. Unlike the players, they include those that were not read."""
        return [index for index, unit in enumerate(self.units) if unit.start < unit.end]

    def warnings(self) -> list[Notice]:
        """What the model could not read, and where the caller's words differ from the text."""
        return self.windowed.warnings() + self._alignment_warnings

    def spread(self, values: Floats) -> Floats:
        """[..., players] to [..., units], with 0 for an empty unit and NaN for one that was not read."""
        by_unit = np.zeros((*values.shape[:-1], len(self.units)))
        by_unit[..., self.plays] = values
        by_unit[..., ~self.is_read] = np.nan
        return by_unit

    def masked(self, runner: Runner, label: int, scale: Scale = "probability") -> MaskedText:
        """The whole text, valued on that scale. A mask reruns only the windows that it touches."""

        def values(masks: Masks) -> Floats:
            by_window = [window.logits(runner, masks[:, window.player_indices]) for window in self.windows]
            pooled = self.windowed.pooling.pool(np.stack(by_window, axis=1))
            return self.classifier.on_scale(pooled, label, scale)

        return MaskedText([player.text(self.passage) for player in self.players], values, scale=scale)

    def features(self, scores: Floats, traces: Sequence[Trace] | None) -> Floats:
        """What a calibrator sees, [players, features]: each window's trace if there are any, and else `scores`."""
        words = [player.text(self.passage) for player in self.players]
        return word_features(words, self._word_trace(traces) if traces else scores)

    def _word_trace(self, traces: Sequence[Trace]) -> WordTrace:
        relevance = np.zeros((len(self.players), traces[0].relevance.shape[1]))
        sensitivity = np.zeros_like(relevance)
        tokens = np.zeros(len(self.players))
        for window, trace in zip(self.windows, traces, strict=True):
            (shares,) = window.token_shares()
            relevance[window.player_indices] += shares @ trace.relevance
            sensitivity[window.player_indices] += shares @ trace.sensitivity
            tokens[window.player_indices] += shares.sum(axis=1)
        return WordTrace(relevance, sensitivity, tokens)

    def _split(self, request: ExplainRequest) -> tuple[list[Span], list[Notice]]:
        if request.words is not None:
            return align(self.passage, request.words)
        if request.unit == "subword":
            return split_subwords(self.passage, self.classifier.backend.tokens.offsets), []
        if request.unit == "sentence":
            return split_sentences(self.passage), []
        return split_words(self.passage), []

    def _which_are_read(self) -> Masks:
        if not self.windowed.is_cut:
            return np.ones(len(self.units), bool)
        pieces = self.windowed.windows[0].pieces
        return np.array([_touches(unit, pieces[unit.segment]) for unit in self.units])

    def _within(self, window: Window, index: SpanIndex) -> list[range]:
        """For each of the passage's texts, those of the index's spans that reach into the window."""
        pieces = window.pieces[: len(self.passage)]
        return [index.touching(Span(segment, piece.start, piece.end)) for segment, piece in enumerate(pieces)]


def _touches(unit: Span, piece: Piece) -> bool:
    if unit.start == unit.end:
        return piece.start <= unit.start <= piece.end
    return unit.start < piece.end and piece.start < unit.end
