"""An explanation's counterfactual. Every text that is tried runs just as `predict` would run it."""

import math
from collections.abc import Sequence

import numpy as np

from whyword.arrays import Floats, Masks
from whyword.backends.runner import Runner
from whyword.errors import DeadlineExceeded
from whyword.schema import Counterfactual, ExplainRequest, Notice
from whyword.tasks.counterfactual_cost import search_budget
from whyword.tasks.deletion_search import BudgetSpent, Deletion, DeletionSearch, Outcome
from whyword.tasks.explained_text import TextUnderExplanation
from whyword.tasks.windows import WindowedText
from whyword.text.blanks import is_blank
from whyword.text.masking import MaskablePassage
from whyword.text.words import Passage

_MOST_HINTS = 8
_NO_TEXT = Outcome(flips=False, resistance=math.inf)


class CounterfactualFinder:
    """Looks for deletions after which `label` is no longer predicted or, if it was not, is predicted.

    `logits`, [labels], are the whole text's. A deletion counts among the text's `deletable` units.
    """

    def __init__(self, text: TextUnderExplanation, request: ExplainRequest, label: int, logits: Floats) -> None:
        self._text = text
        self._request = request
        self._label = label
        self._was_predicted = bool(text.classifier.is_predicted(logits, label))
        self._maskable = MaskablePassage(text.passage, [text.units[index] for index in text.deletable])
        self._hints: list[Deletion] = []
        self._flipped_logits: dict[Deletion, Floats] = {}

    def take_hints(self, masks: Masks, logits: Floats) -> None:
        """Keep the smallest flips among a method's masks, [masks, players]. They may be int8's, so are run again."""
        flipping = masks[self._text.classifier.is_predicted(logits, self._label) != self._was_predicted]
        most_kept_first = np.argsort(-flipping.sum(axis=1), kind="stable")
        places_of_players = np.flatnonzero(self._text.plays[self._text.deletable])
        hints = [frozenset(places_of_players[~mask].tolist()) for mask in flipping[most_kept_first[:_MOST_HINTS]]]
        self._hints = sorted(dict.fromkeys([*self._hints, *hints]), key=len)[:_MOST_HINTS]

    def find(self, runner: Runner, scores: Floats) -> tuple[Counterfactual | None, list[Notice]]:
        """`scores`, [players], speak for the label. A deadline ends the search, and what it has found is kept."""
        budget = search_budget(self._text)
        for_the_label = np.nan_to_num(self._text.spread(scores)[self._text.deletable])
        against_a_flip = for_the_label if self._was_predicted else -for_the_label
        search = DeletionSearch(lambda deletions: self._judge(runner, deletions), against_a_flip, budget)
        warnings = []
        try:
            search.run(self._hints)
        except DeadlineExceeded:
            warnings.append(self._stopped(search, by="the deadline", advice="allow more time"))
        except BudgetSpent:
            advice = "shorten the text" if self._request.unit == "sentence" else "use unit: sentence"
            warnings.append(self._stopped(search, by="its budget", advice=advice))
        if search.best is None:
            tried_all = math.isinf(budget.exploring) and not warnings
            return None, [self._none_found(search, tried_all=tried_all), *warnings]
        return self._counterfactual(search.best), warnings

    def _judge(self, runner: Runner, deletions: Sequence[Deletion]) -> list[Outcome]:
        runner.checkpoint()
        texts = {
            deletion: self._windowed(passage)
            for deletion, passage in zip(deletions, self._passages(deletions), strict=True)
            if not any(map(is_blank, passage))
        }
        logits = runner.logits([row for text in texts.values() for row in text.rows])
        outcomes = {}
        first_row = 0
        for deletion, text in texts.items():
            end_row = first_row + len(text.rows)
            pooled = text.pooling.pool(logits[first_row:end_row].reshape(len(text.windows), -1))
            first_row = end_row
            outcomes[deletion] = self._outcome(pooled)
            if outcomes[deletion].flips:
                self._flipped_logits[deletion] = pooled
        return [outcomes.get(deletion, _NO_TEXT) for deletion in deletions]

    def _outcome(self, logits: Floats) -> Outcome:
        classifier = self._text.classifier
        lead = logits[self._label]
        if classifier.description.has_rivals:
            lead -= np.delete(logits, self._label).max()
        flips = bool(classifier.is_predicted(logits, self._label)) != self._was_predicted
        return Outcome(flips, resistance=float(lead if self._was_predicted else -lead))

    def _passages(self, deletions: Sequence[Deletion]) -> list[Passage]:
        masks = np.ones((len(deletions), len(self._text.deletable)), bool)
        for mask, deletion in zip(masks, deletions, strict=True):
            mask[list(deletion)] = False
        return self._maskable.masked(masks)

    def _windowed(self, passage: Passage) -> WindowedText:
        """Cut afresh, since a deletion moves the windows' edges, and can bring unread words into a cut text."""
        texts = [*passage, *(self._request.options or [])]
        return WindowedText(self._text.classifier, texts, self._request.long_text)

    def _counterfactual(self, deletion: Deletion) -> Counterfactual:
        (passage,) = self._passages([deletion])
        warnings = self._windowed(passage).warnings()
        return Counterfactual(
            words=[self._text.deletable[place] for place in sorted(deletion)],
            text=passage[0],
            text_pair=passage[1] if len(passage) == 2 else None,
            prediction=self._text.classifier.prediction(self._flipped_logits[deletion], self._text.labels, warnings),
        )

    def _none_found(self, search: DeletionSearch, *, tried_all: bool) -> Notice:
        label = self._text.labels[self._label]
        effect = f"stops the model from predicting {label!r}"
        if not self._was_predicted:
            effect = f"makes the model predict {label!r}"
        message = f"no deletion that leaves a text {effect}"
        if not tried_all:
            message = f"none of the {search.tried_count:,} deletions that were tried {effect}; another may"
        return Notice(code="no_counterfactual", message=message)

    def _stopped(self, search: DeletionSearch, *, by: str, advice: str) -> Notice:
        doubt = "" if search.best is None else ", so fewer deletions may do"
        message = f"{by} ended the search for a counterfactual after {search.tried_count:,} tries{doubt}; {advice}"
        return Notice(code="counterfactual_stopped", message=message)
