"""How far the search for a counterfactual may go, and what that costs. Neither depends on the machine."""

import math
from dataclasses import replace

from whyword.tasks.cost import Cost, of_reading
from whyword.tasks.deletion_search import SearchBudget
from whyword.tasks.explained_text import TextUnderExplanation
from whyword.text.words import split_words

_MOST_EXHAUSTIVE_UNITS = 12
_MOST_EXHAUSTIVE_TOKENS = 128  # Where the units are longer than words.

# Each try is counted as long as the whole text.
_MOST_TOKENS = 250_000
_EXPLORING_TOKENS = 12_000
_TOKENS_AT_ONCE = 512
_TYPICAL_TOKENS = 1500
_FEWEST_TRIES = 48
_FEWEST_TYPICAL_TRIES = 8
_MOST_AT_ONCE = 32
_TRIES_A_UNIT = 6  # Beside exploring. It is room for several passes that put words back.
_TIMES_MORE_FOR_A_FUNCTION = 8  # A model without a window is a wrapped function, and most of those are cheap.

_A_TRY = Cost(arithmetic=1.5e-4)
_BYTES_A_TRY = 1000
_BYTES_A_KEPT_TOKEN = 40  # A try's row is kept, and so are the indices of its deleted words.


def search_budget(text: TextUnderExplanation) -> SearchBudget:
    """A short text may have every deletion tried. A longer one gets the fewer tries the longer it is."""
    tokens = _tokens_a_try(text)
    unit_count = len(text.deletable)
    at_once = min(_MOST_AT_ONCE, math.ceil(_TOKENS_AT_ONCE / tokens))
    if _is_searched_in_full(text):
        return SearchBudget(total=2**unit_count, exploring=math.inf, at_once=at_once)
    if text.classifier.backend.tokens.window is None:
        tokens /= _TIMES_MORE_FOR_A_FUNCTION
    exploring = int(_EXPLORING_TOKENS / tokens)
    of_use = _FEWEST_TRIES + exploring + _TRIES_A_UNIT * unit_count
    affordable = max(_FEWEST_TRIES, int(_MOST_TOKENS / tokens))
    return SearchBudget(total=min(of_use, affordable), exploring=exploring, at_once=at_once)


def estimate(text: TextUnderExplanation) -> Cost:
    """The time of a typical search, since the deadline may end a longer one, and the memory of the longest."""
    most_tries = search_budget(text).total
    typical_tries = min(most_tries, max(_FEWEST_TYPICAL_TRIES, _TYPICAL_TOKENS / _tokens_a_try(text)))
    of_a_try = _A_TRY + text.windowed.cost + _of_the_unread(text)
    kept_bytes = most_tries * (_BYTES_A_TRY + _BYTES_A_KEPT_TOKEN * text.windowed.token_count)
    return replace(of_a_try * typical_tries, memory=of_a_try.memory + kept_bytes)


def _is_searched_in_full(text: TextUnderExplanation) -> bool:
    if len(text.deletable) > _MOST_EXHAUSTIVE_UNITS:
        return False
    has_few_tokens = _tokens_a_try(text) <= _MOST_EXHAUSTIVE_TOKENS
    has_few_deletions = 2 ** len(text.deletable) <= _FEWEST_TRIES
    return has_few_tokens or has_few_deletions or len(split_words(text.passage)) <= _MOST_EXHAUSTIVE_UNITS


def _tokens_a_try(text: TextUnderExplanation) -> float:
    return max(1.0, text.windowed.token_cost())


def _of_the_unread(text: TextUnderExplanation) -> Cost:
    """A text is tokenised whole before it is cut."""
    characters = sum(map(len, text.passage)) if text.windowed.is_cut else 0
    return of_reading(characters=characters, tokens=0)
