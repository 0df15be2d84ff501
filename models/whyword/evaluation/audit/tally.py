"""The numbers of one model, method and language, gathered line by line so that no text stays in memory."""

import math
from array import array
from collections import Counter
from collections.abc import Hashable
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from whyword.arrays import Floats
from whyword.errors import InvalidInput
from whyword.evaluation.agreement import among
from whyword.evaluation.audit import metrics
from whyword.evaluation.audit.report import Annotators
from whyword.evaluation.audit.results import Result
from whyword.evaluation.audit.word_usage import WordUsage
from whyword.schema import ResolvedRationale, Settings, Word

SCORINGS = ("absolute", "signed", "word_length", "random")
_ERASURES = [
    (words, measure) for words in ("top_words", "aopc", "rationale") for measure in ("comprehensiveness", "sufficiency")
]
ERASURE_COLUMNS = tuple(f"{words}.{measure}" for words, measure in _ERASURES)
_BY_LINE = (
    "accuracy",
    "confidence",
    "truncated",
    "marked",
    *(f"{scoring}.{metric}" for scoring in SCORINGS for metric in ("roc_auc", "rbo_ext", "auprc")),
    *ERASURE_COLUMNS,
)
COLUMNS = (*_BY_LINE, *(f"{scoring}.token_f1" for scoring in SCORINGS))
_DECISIVE = ("unit", "importance", "rbo_p", "top_k")

Place = tuple[int, int]
"""A file's index, and a line's number in it."""


class Line(NamedTuple):
    """One result of a text, with the agreement that the audit measured for it. NaN where undefined."""

    place: Place
    roc_auc: float
    rbo_ext: float
    random_rbo: float


class GroupTally:
    """A text counts once, as the mean of its annotators' lines. Add every line before reading anything."""

    def __init__(self, first: Result) -> None:
        self.model, self.fingerprint = first.provenance.model, first.provenance.fingerprint
        self.method, self.language, self.settings = first.run_method, first.language, first.settings
        self.ids: list[str | None] = []
        self.contents: list[int] = []
        self.row_counts: list[int] = []
        """For each text, its annotators' rows. A repeated row does not count."""
        self.leaning = WordUsage()
        self.repeats = 0
        self.unknown_gold = Counter[str]()
        self._texts: dict[Hashable, int] = {}
        self._places: list[Place] = []
        self._owners, self._values = array("q"), array("d")
        self._hits = {scoring: array("i") for scoring in SCORINGS}
        self._spans: dict[int, dict[str, tuple[int, int]]] = {}

    def add(self, result: Result, place: Place) -> None:
        if result.settings != self.settings:
            self._require_like_settings(result)
        name, content = result.name, hash(result.content)
        alone = name is None and result.annotator is None
        text = self._texts.setdefault(place if alone else (name, content), len(self.ids))
        new = text == len(self.ids)
        if new:
            self.ids.append(name)
            self.contents.append(content)
            self.row_counts.append(0)
        is_repeat = not new and result.annotator is None
        self.repeats += is_repeat
        self.row_counts[text] += not is_repeat
        if (correct := result.correct) is None and result.gold is not None:
            self.unknown_gold[str(result.gold)] += 1

        words_read, rationale_read = _as_read(result)
        confidence = result.prediction.probabilities.get(result.prediction.label, math.nan)
        span_read = rationale_read and rationale_read.span
        marked = len(span_read) if span_read and len(span_read) < len(words_read) else math.nan
        truncated = len(words_read) < len(result.words)
        self._values.extend((math.nan if correct is None else correct, confidence, truncated, marked))
        self._add_agreement(words_read, rationale_read)
        self._add_faithfulness(result)
        self._owners.append(text)
        self._places.append(place)
        span = result.rationale.span if result.rationale else None
        if span is not None and result.annotator is not None:
            bits = sum(1 << index for index in set(span))
            self._spans.setdefault(text, {})[str(result.annotator)] = bits, len(result.words)
        if result.rationale:
            self.leaning.add(result, new=new)

    @cached_property
    def table(self) -> Floats:
        """[texts, COLUMNS]."""
        lines = np.array(self._values).reshape(-1, len(_BY_LINE))
        lines = np.column_stack([lines, *(self._token_f1(scoring, lines) for scoring in SCORINGS)])
        sums, counts = np.zeros((2, len(self.ids), len(COLUMNS)))
        np.add.at(sums, np.array(self._owners), np.nan_to_num(lines))
        np.add.at(counts, np.array(self._owners), ~np.isnan(lines))
        return np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)

    def column(self, name: str) -> Floats:
        """[texts]. An agreement without a scoring is by the results' own importance."""
        return self.table[:, COLUMNS.index(name if name in COLUMNS else f"{self.settings.importance}.{name}")]

    def count(self, name: str) -> int:
        """How many texts have a value in that column."""
        return int(np.count_nonzero(~np.isnan(self.column(name))))

    def lines_of(self, text: int) -> list[Line]:
        values = np.asarray(self._values).reshape(-1, len(_BY_LINE))
        scoring = self.settings.importance
        columns = [_BY_LINE.index(name) for name in (f"{scoring}.roc_auc", f"{scoring}.rbo_ext", "random.rbo_ext")]
        own_lines = np.flatnonzero(np.asarray(self._owners) == text)
        return [Line(self._places[line], *values[line, columns].tolist()) for line in own_lines]

    @cached_property
    def token_f1_words(self) -> int | None:
        lengths = np.array(self._values[_BY_LINE.index("marked") :: len(_BY_LINE)])
        return None if np.isnan(lengths).all() else max(1, round(float(np.nanmean(lengths))))

    def annotators(self) -> Annotators | None:
        """Cohen's κ over all the words that a pair has marked or not, with pairs weighed by their words."""
        pairs: dict[tuple[str, str], Floats] = {}
        texts = set()
        for text, spans in self._spans.items():
            for (one, (a, words)), (other, (b, same)) in combinations(sorted(spans.items()), 2):
                if words == same:
                    counts = np.array([words, a.bit_count(), b.bit_count(), (a ^ b).bit_count()])
                    pairs[one, other] = pairs.get((one, other), 0) + counts
                    texts.add(text)
        if not pairs:
            return None
        words, first, second, unlike = np.array([*pairs.values()], float).T
        expected = (first * (words - second) + second * (words - first)) / words
        varied = expected > 0
        kappa = np.average(1 - unlike[varied] / expected[varied], weights=words[varied]) if varied.any() else None
        return Annotators(texts=len(texts), kappa=kappa, accuracy=1 - unlike.sum() / words.sum())

    def _add_agreement(self, words: list[Word], rationale: ResolvedRationale | None) -> None:
        if not rationale:
            self._values.extend([math.nan] * 3 * len(SCORINGS))
            return
        rbo_p, top_k = self.settings.rbo_p, self.settings.top_k
        scores = [word.score for word in words if word.score is not None]
        importances = ([abs(score) for score in scores], scores, [len(word.text) for word in words])
        scored = [metrics.score(importance, rationale, rbo_p=rbo_p, top_k=top_k) for importance in importances]
        scored.append(metrics.at_random(len(words), rationale, rbo_p=rbo_p, top_k=top_k))
        line = len(self._owners)
        for hits, each in zip(self._hits.values(), scored, strict=True):
            self._values.extend(each[:3])
            for hit in each.hits:
                hits.extend((line, len(scores), *hit))

    def _add_faithfulness(self, result: Result) -> None:
        for words, measure in _ERASURES:
            erasure = result.faithfulness and getattr(result.faithfulness, words)
            self._values.append(getattr(erasure, measure) if erasure else math.nan)

    def _token_f1(self, scoring: str, lines: Floats) -> Floats:
        """[lines]. Of a tie that crosses the last place, each word counts by its chance to lie within it."""
        line, words, above, size, marked = np.array(self._hits[scoring]).reshape(-1, 5).T
        taken, spans = np.minimum(self.token_f1_words or 0, words), lines[:, _BY_LINE.index("marked")]
        found = marked * np.clip((taken - above) / size, 0, 1)
        return np.where(np.isnan(spans), np.nan, np.bincount(line, 2 * found / (taken + spans[line]), len(lines)))

    def _require_like_settings(self, result: Result) -> None:
        if unlike := unlike_settings(result.settings, self.settings):
            name = unlike[0]
            own, first = getattr(result.settings, name), getattr(self.settings, name)
            raise InvalidInput(
                f"its {name} is {own}, and earlier results of {self.model} and {self.method} have {first}; "
                "their means cannot be joined, so audit them apart"
            )


def unlike_settings(one: Settings, other: Settings) -> list[str]:
    """The differences that keep two results' figures apart. Under `auto` the scale goes with the method that ran."""
    decisive = _DECISIVE if one.auto else (*_DECISIVE, "scale")
    return [name for name in decisive if getattr(one, name) != getattr(other, name)]


def _as_read(result: Result) -> tuple[list[Word], ResolvedRationale | None]:
    """The words that the model read, and the rationale as indices into those."""
    read = [index for index, word in enumerate(result.words) if word.score is not None]
    if len(read) == len(result.words):
        return result.words, result.rationale
    return [result.words[index] for index in read], result.rationale and among(result.rationale, read)
