"""A request's texts as the windows that a model reads, and the logits of the whole."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whyword.arrays import Floats
from whyword.backends.calls import Row
from whyword.backends.graphs import GraphName
from whyword.backends.runner import Runner
from whyword.backends.tokenizer import Encoded, ModelTokenizer
from whyword.errors import TooLarge
from whyword.schema import LongText, Notice
from whyword.tasks.checks import unknown_words
from whyword.tasks.classifier import Classifier
from whyword.tasks.cost import Cost, of_reading
from whyword.tasks.full_windows import filled
from whyword.tasks.pooling import MaxPooling, MeanPooling, Pooling
from whyword.text.windows import Piece, cut_windows
from whyword.text.words import Passage

# A model that weighs labels against each other blends all that it reads, so one sentence is lost in a full window.
# Much shorter windows are too sure of themselves. This is about five sentences.
_TOKENS_A_CONTESTING_WINDOW = 64

# What the model reads may be so many times the request's characters, and so many more.
_MOST_READINGS = 8
_SPARE_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Window:
    """A piece of each text. It makes one row, or for multiple choice a row for each option."""

    tokens: ModelTokenizer
    pieces: tuple[Piece, ...]
    texts: tuple[str, ...]
    """What the pieces hold."""

    @cached_property
    def inputs(self) -> list[Encoded]:
        """One for each row."""
        return [self.tokens.encode(passage) for passage in passages_of(self.texts)]

    @property
    def rows(self) -> list[Row]:
        return [encoded.row for encoded in self.inputs]

    @property
    def row_count(self) -> int:
        return max(1, len(self.pieces) - 1)

    @property
    def length(self) -> int:
        """The tokens of text in its longest row."""
        first, *others = self.pieces
        return first.tokens + max((other.tokens for other in others), default=0)

    @property
    def longest_row(self) -> int:
        """Its tokens, control tokens included."""
        return self.length + self.tokens.control_count(pair=len(self.pieces) > 1)

    @property
    def token_count(self) -> int:
        """Of all its rows, known before they are made."""
        first, *others = self.pieces
        controls = self.tokens.control_count(pair=bool(others))
        return self.row_count * (first.tokens + controls) + sum(other.tokens for other in others)

    @cached_property
    def character_count(self) -> int:
        """Of all its rows."""
        return _characters_in_rows(self.texts)


class WindowedText:
    """`texts` are a text, a pair, or a question and then its options. Only `long_text: cut` leaves any unread."""

    def __init__(self, classifier: Classifier, texts: Sequence[str], long_text: LongText | None) -> None:
        self._description = classifier.description
        self._tokens = classifier.backend.tokens
        self._length_cost = classifier.backend.length_cost
        self._texts = tuple(texts)
        self.long_text: LongText = long_text or ("max" if self._description.multi_label else "mean")

        self._require_few_readings(_characters_in_rows(texts))
        self.windows = [self._window(pieces) for pieces in self._pieces_by_window()]
        self._require_few_readings(self.character_count)
        self.is_cut = self.long_text == "cut" and self.windows[0].texts != self._texts
        self.pooling = self._pooling()

    @property
    def exceeds_window(self) -> bool:
        """Whether `long_text` made any difference."""
        return self.is_cut or len(self.windows) > 1

    @property
    def rows(self) -> list[Row]:
        return [row for window in self.windows for row in window.rows]

    @property
    def token_count(self) -> int:
        return sum(window.token_count for window in self.windows)

    def token_cost(self, graph: GraphName = "forward") -> float:
        """`token_count` in tokens of that graph's short rows, since a token of a long row may cost more."""
        return sum(window.token_count * self._length_cost(window.longest_row, graph) for window in self.windows)

    @property
    def character_count(self) -> int:
        return sum(window.character_count for window in self.windows)

    @property
    def cost(self) -> Cost:
        """Of one pass through the forward graph."""
        return Cost(self.token_cost()) + of_reading(characters=self.character_count, tokens=self.token_count)

    def window_logits(self, runner: Runner) -> Floats:
        """[windows, labels]."""
        return runner.logits(self.rows).reshape(len(self.windows), -1)

    def logits(self, runner: Runner) -> Floats:
        """[labels]."""
        return self.pooling.pool(self.window_logits(runner))

    def warnings(self) -> list[Notice]:
        """What the model could not read."""
        inputs = [encoded for window in self.windows for encoded in window.inputs]
        truncation = [self._truncated()] if self.is_cut else []
        return truncation + unknown_words(inputs)

    def _pieces_by_window(self) -> list[tuple[Piece, ...]]:
        if self.long_text == "cut":
            return [_first_window(self._tokens, self._texts)]
        room = self._tokens.room(pair=len(self._texts) > 1)
        is_contest = self.long_text == "max" and self._description.has_rivals
        aim = _TOKENS_A_CONTESTING_WINDOW if is_contest else None
        windows = cut_windows(self._texts, self._tokens.offsets, room, aim=aim)
        # A reranker scores a short passage higher, so halves would make its value jump at the window's edge.
        is_reranking = self.long_text == "max" and self._description.has_values and len(self._texts) == 2
        if is_reranking and len(windows) > 1:
            return filled(windows, self._texts, self._tokens.offsets, room)
        return windows

    def _pooling(self) -> Pooling:
        if self.long_text == "max":
            return MaxPooling(self._description.has_rivals)
        lengths = np.array([max(1, window.length) for window in self.windows])
        return MeanPooling(lengths / lengths.sum())

    def _require_few_readings(self, characters: int) -> None:
        """A question is read with each option, and the shorter side of a pair with each window of the other."""
        most = _SPARE_CHARACTERS + _MOST_READINGS * sum(map(len, self._texts))
        if characters > most:
            raise TooLarge(
                f"read again with every option and window, the texts come to {characters:,} characters, "
                f"and the limit for them is {most:,}; shorten them, or give fewer options",
                field="text",
            )

    def _window(self, pieces: tuple[Piece, ...]) -> Window:
        held = tuple(text[piece.start : piece.end] for text, piece in zip(self._texts, pieces, strict=True))
        return Window(self._tokens, pieces, held)

    def _truncated(self) -> Notice:
        read_and_whole = zip(passages_of(self.windows[0].texts), passages_of(self._texts), strict=True)
        cut_passage = next(passage for passage, whole in read_and_whole if passage != whole)
        read = f"{len(cut_passage[0])} characters of the text"
        if len(cut_passage) == 2:
            read += f" and {len(cut_passage[1])} of its pair"
        message = f"the model reads {self._tokens.window} tokens, so it saw only {read}"
        return Notice(code="truncated", message=message)


def passages_of(texts: Sequence[str]) -> list[Passage]:
    """What each row holds: the first text, with each of the others in turn."""
    first, *others = texts
    return [(first, other) for other in others] or [(first,)]


def _characters_in_rows(texts: Sequence[str]) -> int:
    return sum(len(text) for passage in passages_of(texts) for text in passage)


def _first_window(tokens: ModelTokenizer, texts: Sequence[str]) -> tuple[Piece, ...]:
    """What is left when the texts are cut at the window. Every option gets the same part of a question."""
    first, *others = texts
    if len(others) > 1:
        # The longest option leaves the least room, so after this a long question is seldom tokenised whole again.
        first = tokens.encode((first, max(others, key=len))).passage[0]
    while True:
        passages = [tokens.encode(passage).passage for passage in passages_of([first, *others])]
        first = min((passage[0] for passage in passages), key=len)
        if all(passage[0] == first for passage in passages):
            break
    read_texts = [first, *(text for passage in passages for text in passage[1:])]
    pieces = []
    for whole, read in zip(texts, read_texts, strict=True):
        start = len(whole) - len(read) if tokens.cuts_start else 0
        pieces.append(Piece(start, start + len(read), len(tokens.offsets(read))))
    return tuple(pieces)
