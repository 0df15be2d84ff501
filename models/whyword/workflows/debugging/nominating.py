"""Which words are worth testing. Nothing here is a finding: it only has to put the right words near the top.

Every model's words are ranked by what it answers in the texts that hold them, which costs no call. A model with
gradients also has them ranked by one `lrp` pass, which finds rarer words.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from whyword.arrays import Floats, Masks
from whyword.evaluation.debugging.ordering import in_turns
from whyword.workflows.debugging.predictor import Predictor
from whyword.workflows.debugging.stages import TRACING, Timetable
from whyword.workflows.debugging.study import FEWEST_HOLDERS, Claim, StudiedText, Study, Words

_MOST_TRACED_TEXTS = 1200
_MOST_RANKED = 500
_LEAST_PROBABILITY = 1e-4
"""Surer answers than this count alike, so that a few texts do not decide a mean of log-odds."""
_SHARE_OF_ITS_BEST_WORD = 0.8
"""A phrase that scores less than this is only a place where that word stands."""


class Nominee(NamedTuple):
    words: Words
    claim: Claim


Ranking = Mapping[Nominee, float]


class Nominations(NamedTuple):
    """With the numbers of pairs of a phrase and a claim that could have entered each list, tested or not."""

    nominees: list[Nominee]
    """The likeliest first."""
    possible_reliances: int
    possible_error_causes: int


def nominate(study: Study, predictor: Predictor, timetable: Timetable) -> Nominations:
    """The rankings take turns, so that each has its best words tested."""
    if not study.holders:
        return Nominations([], 0, 0)
    claims = study.claims
    holds = np.array([[claim.holds(text.answer.chosen) for claim in claims] for text in study.texts], float)
    is_wrong = np.array([[bool(study.is_wrong(text, claim)) for claim in claims] for text in study.texts], float)
    errors = holds * is_wrong
    probabilities = np.array([[study.probability(claim, text.answer) for claim in claims] for text in study.texts])
    clipped = probabilities.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)

    presence = _presence(study)
    could_decide = presence @ holds > 0
    could_cause_errors = presence @ errors >= FEWEST_HOLDERS
    rankings = [
        _by_association(study, presence, np.log(clipped / (1 - clipped)), could_decide),
        _by_association(study, presence, errors, could_cause_errors),
    ]
    if "lrp" in study.model.methods:
        rankings += _by_relevance(study, predictor, timetable)

    nominees = list(dict.fromkeys(in_turns(*map(_best_first, rankings))))
    return Nominations(nominees, int(could_decide.sum()), int(could_cause_errors.sum()))


def _presence(study: Study) -> csr_array:
    """[phrases, texts]: 1 where the text holds the phrase."""
    text_indices = np.concatenate(list(study.holders.values()))
    row_starts = np.cumsum([0, *map(len, study.holders.values())])
    shape = (len(study.holders), len(study.texts))
    return csr_array((np.ones(len(text_indices)), text_indices, row_starts), shape=shape)


def _by_association(study: Study, presence: csr_array, values: Floats, is_eligible: Masks) -> Ranking:
    """By how many standard errors a value, [texts, claims], is higher in a phrase's texts than in all."""
    spreads = values.std(axis=0)
    standardised = (values - values.mean(axis=0)) / np.where(spreads > 0, spreads, 1)
    counts = presence.sum(axis=1)[:, None]
    scores = np.where(is_eligible, presence @ standardised / np.sqrt(counts), 0)

    phrases = list(study.holders)
    claims = study.claims
    best = np.argsort(-scores, axis=None, kind="stable")[:_MOST_RANKED]
    places = zip(*np.unravel_index(best, scores.shape), strict=True)
    return {Nominee(phrases[row], claims[column]): float(scores[row, column]) for row, column in places}


def _by_relevance(study: Study, predictor: Predictor, timetable: Timetable) -> list[Ranking]:
    """A phrase's mean share of its texts' relevance, times the root of their number: in all texts, and in errors."""
    in_all = defaultdict[Nominee, list[float]](list)
    in_errors = defaultdict[Nominee, list[float]](list)
    for text, claim, relevances in _traces(study, predictor, timetable):
        for words, share in _shares(study, text, relevances).items():
            in_all[Nominee(words, claim)].append(share)
            if study.is_wrong(text, claim):
                in_errors[Nominee(words, claim)].append(share)
    return [
        {nominee: sum(shares) / math.sqrt(len(shares)) for nominee, shares in tally.items() if len(shares) > 1}
        for tally in (in_all, in_errors)
    ]


def _traces(study: Study, predictor: Predictor, timetable: Timetable) -> Iterator[tuple[StudiedText, Claim, Floats]]:
    """Texts with their likeliest label, as the claim that holds of it, and each word's relevance for that claim."""
    texts = study.texts[:_MOST_TRACED_TEXTS]
    for group in timetable.groups(TRACING, texts, lambda text: text.row.passage, total=len(texts)):
        labels = [study.model.labels[int(np.argmax(text.answer.probabilities))] for text in group]
        traced = predictor.relevances([text.row.passage for text in group], labels)
        for text, label, relevances in zip(group, labels, traced, strict=True):
            if relevances is not None:
                claim = Claim(label, against=label not in text.answer.chosen)
                yield text, claim, np.array(relevances) * (-1 if claim.against else 1)


def _shares(study: Study, text: StudiedText, relevances: Floats) -> dict[Words, float]:
    shares_of_words = (relevances / (np.abs(relevances).sum() or 1)).tolist()
    shares = defaultdict[Words, float](float)
    for length in study.lengths:
        for start, words in text.runs(length):
            if words in study.holders:
                shares[words] += sum(shares_of_words[start : start + length])
    return shares


def _best_first(ranking: Ranking) -> list[Nominee]:
    def outdoes_its_words(nominee: Nominee) -> bool:
        best_word = max(ranking.get(Nominee((word,), nominee.claim), 0) for word in nominee.words)
        return ranking[nominee] >= _SHARE_OF_ITS_BEST_WORD * best_word

    kept = [nominee for nominee, score in ranking.items() if score > 0 and outdoes_its_words(nominee)]
    return sorted(kept, key=lambda nominee: -ranking[nominee])[:_MOST_RANKED]
