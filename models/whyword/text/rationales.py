"""A person's rationale onto the word list."""

import difflib
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

from whyword.errors import InvalidInput, TooLarge
from whyword.schema import Mark, Rationale, ResolvedRationale, TextRange, quote_some
from whyword.text.counting import is_written_without_blanks
from whyword.text.letters import Letters, canonical, spell
from whyword.text.words import Passage, Span, SpanIndex, split_words

# Each mark that is given as text is sought through the whole passage, and compared wherever it occurs.
_MOST_TEXT_MARKS = 2000
_MOST_MATCHES_A_CHARACTER = 3
_FEWEST_MATCHED_CHARACTERS = 100_000


def resolve(rationale: Rationale, passage: Passage, words: Sequence[Span], *, unit: str = "word") -> ResolvedRationale:
    """Turn every mark into word indices, or refuse it by its place in the request."""
    finder = _Finder(passage, words)
    span = None
    if rationale.span is not None:
        places = {mark: place for place, mark in enumerate(rationale.span)}
        span = finder.covered([finder.find(mark, f"rationale.span[{place}]") for mark, place in places.items()])
    if rationale.rank is None:
        return ResolvedRationale(span=span, rank=None)

    rank: list[list[int]] = []
    ranked: set[int] = set()
    for place, entry in enumerate(rationale.rank):
        field = f"rationale.rank[{place}]"
        tie = []
        for mark in entry if isinstance(entry, list) else [entry]:
            found = finder.covered([finder.find(mark, field)])
            # People rank words: one may be several subwords, and several may lie in one sentence.
            if len(found) > 1 and unit != "subword":
                raise _refuse(field, f"covers the words {_listed(found)}; name one, or list them as a tie")
            if ranked.intersection(found) and unit != "sentence":
                raise _refuse(field, f"ranks word {found[0]} a second time")
            tie += [index for index in found if index not in ranked]
            ranked.update(found)
        if tie:
            rank.append(sorted(tie))
    return ResolvedRationale(span=span, rank=rank)


def _refuse(field: str, fault: str, code: str = "invalid_rationale") -> InvalidInput:
    return InvalidInput(f"{fault}", code=code, field=field)


def _listed(indices: list[int]) -> str:
    return str(indices) if len(indices) <= 10 else f"{indices[0]} to {indices[-1]}"


class _Finder:
    """Finds a mark as an index, or as a range among the words that are not empty, which takes no time to make."""

    def __init__(self, passage: Passage, words: Sequence[Span]) -> None:
        self._passage, self._words = passage, words
        self._filled = [index for index, word in enumerate(words) if word.start < word.end]
        self._touched = SpanIndex([words[index] for index in self._filled]).touching
        self._places: dict[str, Span] = {}
        self._matches_left = _FEWEST_MATCHED_CHARACTERS + _MOST_MATCHES_A_CHARACTER * sum(map(len, passage))

    def covered(self, finds: Sequence[int | range]) -> list[int]:
        """The indices of the words that any of the finds covers, in order."""
        indices = {found for found in finds if isinstance(found, int)}
        ranges = [found for found in finds if isinstance(found, range)]
        reached = 0
        for touched in sorted(ranges, key=lambda touched: touched.start):
            indices.update(self._filled[max(reached, touched.start) : touched.stop])
            reached = max(reached, touched.stop)
        return sorted(indices)

    def find(self, mark: Mark, field: str) -> int | range:
        if isinstance(mark, int):
            if not 0 <= mark < len(self._words):
                raise _refuse(field, f"there is no word {mark}; the indices run from 0 to {len(self._words) - 1}")
            return mark
        span = self._range(mark, field) if isinstance(mark, TextRange) else self._text(mark, field)
        if touched := self._touched(span):
            return touched
        raise _refuse(field, f"the characters {span.start} to {span.end} touch no word")

    def _range(self, mark: TextRange, field: str) -> Span:
        if mark.segment >= len(self._passage):
            raise _refuse(field, "segment 1 needs a text_pair")
        length = len(self._passage[mark.segment])
        if not mark.start < mark.end <= length:
            raise _refuse(field, f"{mark.start} to {mark.end} is no range within the text's {length} characters")
        return Span(mark.segment, mark.start, mark.end)

    def _text(self, mark: str, field: str) -> Span:
        if mark not in self._places:
            if len(self._places) == _MOST_TEXT_MARKS:
                raise TooLarge(f"at most {_MOST_TEXT_MARKS:,} marks can be text; give indices or ranges", field=field)
            self._places[mark] = self._only_place(mark, field)
        return self._places[mark]

    def _only_place(self, mark: str, field: str) -> Span:
        in_any_case, as_typed = self._occurrences(mark, field), canonical(mark)
        in_its_case = [place for place in in_any_case if canonical(place.text(self._passage)) == as_typed]
        whole = self._whole(in_its_case, mark) or self._whole(in_any_case, mark)
        if len(whole) > 1:
            indices = [str(self._filled[touched[0]]) for place in whole[:10] if (touched := self._touched(place))]
            raise _refuse(
                field,
                f"{quote_some([mark])} is in the text {len(whole)} times, at positions {' and '.join(indices)}; "
                "give the index or the character range of the one you mean",
                "ambiguous_rationale",
            )
        if not whole:
            near = difflib.get_close_matches(mark[:100], {w.text(self._passage)[:100] for w in self._words[:2000]}, 1)
            hint = f"did you mean {near[0]!r}?" if near else "spell it as the text does, or give its index"
            raise _refuse(field, f"{quote_some([mark])} is not a word or phrase of the text; {hint}")
        return whole[0]

    def _whole(self, places: list[Span], mark: str) -> list[Span]:
        """Those that are no mere part of a word."""
        whole = [p for p in places if (p.segment, p.start) in self._edges and (p.segment, p.end) in self._edges]
        if not whole and (len(mark.split()) > 1 or is_written_without_blanks(mark)):
            return places
        return whole or [place for place in places if self._is_units(place)]

    def _occurrences(self, mark: str, field: str) -> list[Span]:
        """In any case."""
        sought, wanted, places = "".join(spell(mark)).casefold(), canonical(mark).casefold(), []
        joined, letter_at = self._joined
        found = joined.find(sought) if sought else -1
        while found >= 0:
            self._count_match(len(sought), mark, field)
            if found in letter_at and found + len(sought) in letter_at:
                place = self._letters.span(letter_at[found], letter_at[found + len(sought)] - 1)
                self._count_match(place.end - place.start - len(sought), mark, field)  # The blanks within it.
                if canonical(place.text(self._passage)).casefold() == wanted:
                    places.append(place)
            found = joined.find(sought, found + 1)
        return places

    def _count_match(self, characters: int, mark: str, field: str) -> None:
        self._matches_left -= max(characters, 0)
        if self._matches_left < 0:
            fault = f"{quote_some([mark])} and the marks before it occur too often in the text; give indices or ranges"
            raise _refuse(field, fault, "ambiguous_rationale")

    def _is_units(self, span: Span) -> bool:
        """Whether a piece of a word is a unit of its own, such as a subword, or reaches over several."""
        touched = self._touched(span)
        return len(touched) > 1 or any(self._words[self._filled[index]] == span for index in touched)

    @cached_property
    def _letters(self) -> Letters:
        return Letters.of(self._passage)

    @cached_property
    def _joined(self) -> tuple[str, dict[int, int]]:
        """The letters as one string without case, and the letter that starts at each offset in it."""
        folded = [letter.casefold() for letter in self._letters.spelled]
        offsets = accumulate(map(len, folded), initial=0)
        return "".join(folded), {offset: letter for letter, offset in enumerate(offsets)}

    @cached_property
    def _edges(self) -> set[tuple[int, int]]:
        return {(word.segment, edge) for word in split_words(self._passage) for edge in (word.start, word.end)}
