"""One window as a method sees it: a text of its own, whose words can be left out or gated."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import chain, pairwise

import numpy as np

from whyword.arrays import Floats, Ints, Masks
from whyword.backends.graphs import GateGradient, GateQuery
from whyword.backends.runner import Runner
from whyword.methods.masked import Gradients, MaskedText
from whyword.schema import Scale
from whyword.tasks.classifier import Classifier
from whyword.tasks.windows import Window, passages_of
from whyword.text.masking import MaskablePassage
from whyword.text.shares import token_shares, visible_places
from whyword.text.words import Span, split_sentences

_CHARACTERS_AT_ONCE = 500_000  # Bounds the memory, and the time between two looks at the deadline, of a huge budget.

MaskListener = Callable[[Masks, Floats], None]
"""It is told the masks that a method runs, [masks, players], and their logits, [masks, labels]."""


class WindowUnderExplanation:
    """Of the whole text's players, it has those of `player_ranges`, one range for each text."""

    def __init__(
        self, classifier: Classifier, window: Window, text_players: Sequence[Span], player_ranges: Sequence[range]
    ) -> None:
        self.classifier = classifier
        self.window = window
        self._text_players = text_players
        self._player_ranges = player_ranges
        self.player_count = sum(map(len, player_ranges))

    @cached_property
    def player_indices(self) -> Ints:
        """Among the whole text's players."""
        return np.fromiter(chain.from_iterable(self._player_ranges), np.int64)

    @cached_property
    def players(self) -> list[Span]:
        """As spans of the window's own texts. One that crosses the window's edge is clipped to it."""
        players = []
        for index in chain.from_iterable(self._player_ranges):
            segment, start, end = self._text_players[index]
            piece = self.window.pieces[segment]
            start_in_window = max(start, piece.start) - piece.start
            end_in_window = min(end, piece.end) - piece.start
            players.append(Span(segment, start_in_window, end_in_window))
        return players

    @property
    def maskable_texts(self) -> tuple[str, ...]:
        """Those of its texts that have players."""
        return self.window.texts

    @property
    def mean_mask_tokens(self) -> float:
        """Every method keeps half of the words on average, and all control tokens and options."""
        maskable_tokens = sum(piece.tokens for piece in self.window.pieces[: len(self.maskable_texts)])
        return self.window.token_count - self.window.row_count * maskable_tokens / 2

    def masked(
        self, runner: Runner, label: int, scale: Scale, noise: float = 0.0, listener: MaskListener | None = None
    ) -> MaskedText:
        """The window for a method. `noise` is the standard deviation of the runner's error in a mask's log-odds."""

        def values(masks: Masks) -> Floats:
            logits = self.logits(runner, masks)
            if listener:
                listener(masks, logits)
            return self.classifier.on_scale(logits, label, scale)

        gradients = None
        if self.classifier.backend.has_gradients:
            gradients = Gradients(partial(self._relevance, runner, label), partial(self._to_gates, runner, label))
        joined = [(left.segment, left.end) == (right.segment, right.start) for left, right in pairwise(self.players)]
        return MaskedText(
            [player.text(self.window.texts) for player in self.players],
            values,
            scale=scale,
            noise=noise,
            joined=[False, *joined],
            sentences=self._sentence_numbers(),
            gradients=gradients,
        )

    def logits(self, runner: Runner, masks: Masks) -> Floats:
        """bool[masks, players] to [masks, labels]."""
        masks_at_once = max(1, _CHARACTERS_AT_ONCE // max(1, self.window.character_count))
        logits = []
        for first in range(0, len(masks), masks_at_once):
            masked_texts = self._maskable.masked(masks[first : first + masks_at_once])
            passages = [passage for texts in masked_texts for passage in passages_of(texts)]
            rows = self.classifier.backend.tokens.rows(passages)
            logits.append(runner.logits(rows))
        return np.concatenate(logits).reshape(len(masks), -1)

    def token_shares(self) -> list[Floats]:
        """For each row, how much of each token belongs to each player: [players, tokens]."""
        return [token_shares(self.players, places) for places in self._visible_places]

    @cached_property
    def _maskable(self) -> MaskablePassage:
        return MaskablePassage(self.window.texts, self.players)

    @cached_property
    def _visible_places(self) -> list[Ints]:
        """A method and the calibrator both need the shares, which are too large to keep for every window."""
        return [visible_places(encoded.passage, encoded.places) for encoded in self.window.inputs]

    def _relevance(self, runner: Runner, label: int) -> tuple[Floats, float]:
        (trace,) = runner.traces(self.window.rows, [label])
        (shares,) = self.token_shares()
        return shares @ trace.relevance[:, 0], self.classifier.margin(trace.logits, label)

    def _to_gates(self, runner: Runner, label: int, openings: Floats) -> Floats:
        (shares,) = self.token_shares()
        passes = self._gated_passes(runner, label, openings, [shares])
        return np.array([shares @ gated.gradient for (gated,) in passes])

    def _gated_passes(
        self, runner: Runner, label: int, openings: Floats, shares_by_row: Sequence[Floats]
    ) -> list[list[GateGradient]]:
        """For each opening of the words' gates, a pass of each row. What no word covers stays open."""
        covered_by_row = [shares.sum(axis=0) for shares in shares_by_row]
        queries = [GateQuery(1 - covered * (1 - opening), label) for opening in openings for covered in covered_by_row]
        rows = self.window.rows
        passes = runner.gate_gradients(rows * len(openings), queries)
        return [passes[first : first + len(rows)] for first in range(0, len(passes), len(rows))]

    def _sentence_numbers(self) -> list[int]:
        starts = [(sentence.segment, sentence.start) for sentence in split_sentences(self.maskable_texts)]
        return [bisect_right(starts, (player.segment, player.start)) for player in self.players]


class QuestionWindow(WindowUnderExplanation):
    """A mask or a gate applies to the question in every option's row. Each row has one logit, its option's score."""

    @property
    def maskable_texts(self) -> tuple[str, ...]:
        return self.window.texts[:1]

    def _relevance(self, runner: Runner, label: int) -> tuple[Floats, float]:
        """Relevance is linear in the output, so the margin's is the option's own less the mean of the others'."""
        traces = runner.traces(self.window.rows, [None] * self.window.row_count)
        shares_and_traces = zip(self.token_shares(), traces, strict=True)
        by_option = np.array([shares @ trace.relevance[:, 0] for shares, trace in shares_and_traces])
        of_rivals = np.delete(by_option, label, axis=0).mean(axis=0)
        option_scores = np.concatenate([trace.logits for trace in traces])
        return by_option[label] - of_rivals, self.classifier.margin(option_scores, label)

    def _to_gates(self, runner: Runner, label: int, openings: Floats) -> Floats:
        """The log-odds' gradient is the option's own less its rivals', each by its probability among the rivals."""
        shares_by_row = self.token_shares()
        gradients = []
        for passes in self._gated_passes(runner, 0, openings, shares_by_row):
            by_option = np.array([shares @ gated.gradient for shares, gated in zip(shares_by_row, passes, strict=True)])
            option_scores = np.concatenate([gated.logits for gated in passes])
            rivals_probabilities = self.classifier.probabilities(np.delete(option_scores, label))
            of_rivals = rivals_probabilities @ np.delete(by_option, label, axis=0)
            gradients.append(by_option[label] - of_rivals)
        return np.array(gradients)
