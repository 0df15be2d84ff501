"""The numbers of one group, gathered result by result so that no text stays in memory.

A text is known by its index in the group. It has one result for each of its annotators.
"""

import math
from array import array
from collections import Counter
from collections.abc import Hashable
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from whyword.arrays import Floats
from whyword.errors import InvalidInput
from whyword.evaluation import agreement
from whyword.evaluation.audit.annotators import AnnotatorSpans
from whyword.evaluation.audit.eraser import MarkedPlaces
from whyword.evaluation.audit.results import Result
from whyword.evaluation.audit.word_usage import CorpusWordUsage
from whyword.schema import Faithfulness, ResolvedRationale, Settings, Word

SCORINGS = ("absolute", "signed", "word_length", "random")
"""The orders of a text's words that are compared with the rationale: two by the model's scores, and two baselines."""

_ERASURES = list(product(("top_words", "aopc", "rationale"), ("comprehensiveness", "sufficiency")))
ERASURE_COLUMNS = tuple(f"{erased}.{measure}" for erased, measure in _ERASURES)
_AGREEMENT_COLUMNS = tuple(f"{scoring}.{metric}" for scoring, metric in product(SCORINGS, ("roc_auc", "rbo_ext")))
_ERASER_COLUMNS = tuple(f"{scoring}.{metric}" for scoring, metric in product(SCORINGS, ("token_f1", "auprc")))
_STORED_COLUMNS = ("accuracy", "confidence", "truncated", "words_read", *_AGREEMENT_COLUMNS, *ERASURE_COLUMNS)
COLUMNS = (*_STORED_COLUMNS, *_ERASER_COLUMNS)

_DECISIVE_SETTINGS = ("unit", "importance", "rbo_p", "top_k")
_NO_RATIONALE = ResolvedRationale()
_NO_ERASURES = [math.nan] * len(_ERASURES)


class ResultPlace(NamedTuple):
    """Where a result can be read again."""

    file_index: int
    line_number: int


class MeasuredResult(NamedTuple):
    """The agreement that the audit measured for one result. NaN where undefined."""

    place: ResultPlace
    roc_auc: float
    rbo_ext: float
    random_rbo: float


class GroupTally:
    """One model, method and language. A text counts once, as the mean of its results.

    Add every result before reading anything.
    """

    def __init__(self, first: Result) -> None:
        self.model = first.provenance.model
        self.fingerprint = first.provenance.fingerprint
        self.method = first.run_method
        self.language = first.language
        self.settings = first.settings

        self.ids: list[str | None] = []
        """For each text, its id."""
        self.contents: list[int] = []
        """For each text, a hash of it."""
        self.row_counts: list[int] = []
        """For each text, its annotators' rows. A repeated row does not count."""
        self.repeats = 0
        """How many rows repeat an earlier one's id and text, and name no annotator."""
        self.unknown_gold = Counter[str]()
        """The rows of each gold label that the model lacks."""
        self.word_usage = CorpusWordUsage()
        self.annotator_spans = AnnotatorSpans()

        self._text_by_key: dict[Hashable, int] = {}
        self._places: list[ResultPlace] = []
        self._text_of_result = array("q")
        self._stored_values = array("d")
        self._marked_places = {scoring: MarkedPlaces() for scoring in SCORINGS}

    def add(self, result: Result, place: ResultPlace) -> None:
        """Measure one more result. `InvalidInput` if its settings keep it from being averaged with the others."""
        self._require_like_settings(result)
        texts_before = len(self.ids)
        text = self._find_or_add_text(result, place)
        is_new_text = text == texts_before
        if is_new_text or result.annotator is not None:
            self.row_counts[text] += 1
        else:
            self.repeats += 1

        self._places.append(place)
        self._text_of_result.append(text)
        self._store_values(result)
        if result.rationale:
            self.word_usage.add(result.words, result.rationale, is_new_text=is_new_text)
            if result.rationale.span is not None and result.annotator is not None:
                self.annotator_spans.add(text, str(result.annotator), result.rationale.span, len(result.words))

    @cached_property
    def table(self) -> Floats:
        """[texts, COLUMNS], with NaN where none of a text's results has a value."""
        by_result = [*self._stored_table().T, *self._eraser_columns()]
        table = np.full((len(self.ids), len(COLUMNS)), np.nan)
        for column, values in zip(table.T, by_result, strict=True):
            sums = np.bincount(self._text_of_result, np.nan_to_num(values))
            counts = np.bincount(self._text_of_result, ~np.isnan(values))
            np.divide(sums, counts, out=column, where=counts > 0)
        return table

    def column(self, name: str) -> Floats:
        """[texts]. An agreement that names no scoring, such as "roc_auc", is by the results' own importance."""
        if name not in COLUMNS:
            name = f"{self.settings.importance}.{name}"
        return self.table[:, COLUMNS.index(name)]

    def count(self, name: str) -> int:
        """How many texts have a value in that column."""
        return int(np.count_nonzero(~np.isnan(self.column(name))))

    @property
    def truncated_count(self) -> int:
        """How many texts the model's window cut short."""
        return int(self.column("truncated").sum())

    def results_of(self, text: int) -> list[MeasuredResult]:
        """In the order in which they were added."""
        scoring = self.settings.importance
        roc_aucs = self._stored_column(f"{scoring}.roc_auc")
        rbos = self._stored_column(f"{scoring}.rbo_ext")
        random_rbos = self._stored_column("random.rbo_ext")
        return [
            MeasuredResult(self._places[index], float(roc_aucs[index]), float(rbos[index]), float(random_rbos[index]))
            for index in np.flatnonzero(np.asarray(self._text_of_result) == text)
        ]

    @cached_property
    def token_f1_words(self) -> int | None:
        """How many top words token F1 takes: the mean length of the group's spans."""
        mean_length = self._marked_places["absolute"].mean_marked_count()
        return None if mean_length is None else round(mean_length)

    def _find_or_add_text(self, result: Result, place: ResultPlace) -> int:
        """A result with neither an id nor an annotator is always a text of its own."""
        text_id = result.name
        content = hash(result.content)
        stands_alone = text_id is None and result.annotator is None
        key = place if stands_alone else (text_id, content)
        if key not in self._text_by_key:
            self._text_by_key[key] = len(self.ids)
            self.ids.append(text_id)
            self.contents.append(content)
            self.row_counts.append(0)
        return self._text_by_key[key]

    def _store_values(self, result: Result) -> None:
        """One for each of `_STORED_COLUMNS`, in that order."""
        is_correct = result.correct
        if is_correct is None and result.has_gold_label:
            self.unknown_gold[str(result.gold)] += 1
        accuracy = math.nan if is_correct is None else is_correct
        confidence = result.prediction.probabilities.get(result.prediction.label, math.nan)

        scores = [word.score for word in result.words if word.score is not None]
        words = result.words
        rationale = result.rationale or _NO_RATIONALE
        is_truncated = len(scores) < len(words)
        if is_truncated:
            indices_read = [index for index, word in enumerate(words) if word.score is not None]
            words = [words[index] for index in indices_read]
            rationale = agreement.among(rationale, indices_read)

        values = [accuracy, confidence, is_truncated, len(words)]
        for scoring, agreed in zip(SCORINGS, self._agreements(words, scores, rationale), strict=True):
            values += agreed.roc_auc, agreed.rbo_ext
            self._marked_places[scoring].add(agreed)
        values += _erasure_values(result.faithfulness)
        self._stored_values.fromlist(values)

    def _agreements(
        self, words: list[Word], scores: list[float], rationale: ResolvedRationale
    ) -> list[agreement.TextAgreement]:
        """One for each of `SCORINGS`, in that order."""
        rbo_p = self.settings.rbo_p
        top_k = self.settings.top_k
        return [
            agreement.compare(list(map(abs, scores)), rationale, rbo_p=rbo_p, top_k=top_k),
            agreement.compare(scores, rationale, rbo_p=rbo_p, top_k=top_k),
            agreement.compare([len(word.text) for word in words], rationale, rbo_p=rbo_p, top_k=top_k),
            agreement.compare_at_random(len(words), rationale, rbo_p=rbo_p, top_k=top_k),
        ]

    def _stored_table(self) -> Floats:
        """[results, _STORED_COLUMNS]."""
        return np.asarray(self._stored_values).reshape(-1, len(_STORED_COLUMNS))

    def _stored_column(self, name: str) -> Floats:
        return self._stored_table()[:, _STORED_COLUMNS.index(name)]

    def _eraser_columns(self) -> list[Floats]:
        """One for each of `_ERASER_COLUMNS`, in that order, and each [results]."""
        word_counts = self._stored_column("words_read")
        top_counts = np.minimum(self.token_f1_words or 0, word_counts)
        columns = []
        for scoring, places in self._marked_places.items():
            auprc = places.auprc_at_random(word_counts) if scoring == "random" else places.auprc()
            columns += [places.token_f1(top_counts), auprc]
        return columns

    def _require_like_settings(self, result: Result) -> None:
        unlike = unlike_settings(result.settings, self.settings)
        if unlike:
            name = unlike[0]
            raise InvalidInput(
                f"its {name} is {getattr(result.settings, name)}, and earlier results of {self.model} and "
                f"{self.method} have {getattr(self.settings, name)}; their means cannot be joined, so audit them apart"
            )


def unlike_settings(one: Settings, other: Settings) -> list[str]:
    """The differences that keep two results' figures apart. Under `auto` the scale goes with the method that ran."""
    scale_may_differ = one.auto and "value" not in (one.scale, other.scale)
    decisive = _DECISIVE_SETTINGS if scale_may_differ else (*_DECISIVE_SETTINGS, "scale")
    return [name for name in decisive if getattr(one, name) != getattr(other, name)]


def _erasure_values(faithfulness: Faithfulness | None) -> list[float]:
    """One for each of `ERASURE_COLUMNS`."""
    if faithfulness is None:
        return _NO_ERASURES
    values = []
    for erased, measure in _ERASURES:
        erasure = getattr(faithfulness, erased)
        values.append(getattr(erasure, measure) if erasure else math.nan)
    return values
