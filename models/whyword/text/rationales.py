"""Turning the marks of a person's rationale into indices of the word list."""

import difflib
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

from whyword.errors import InvalidInput, TooLarge
from whyword.schema import Mark, Rationale, ResolvedRationale, TextRange, quote_some
from whyword.text.letters import Letters, canonical, spell
from whyword.text.words import Passage, Span, SpanIndex, is_written_without_blanks, split_words

# A mark that is given as text is sought through the whole passage, and compared wherever it occurs. These bound that.
_MOST_TEXT_MARKS = 2000
_COMPARED_CHARACTERS_IN_ANY_TEXT = 100_000
_COMPARED_CHARACTERS_A_CHARACTER = 3

_MOST_INDICES_IN_A_MESSAGE = 10
# A guess at what was meant takes time for each word and each letter.
_MOST_WORDS_TO_GUESS_FROM = 2000
_MOST_LETTERS_TO_GUESS_FROM = 100


def resolve(rationale: Rationale, passage: Passage, words: Sequence[Span], *, unit: str = "word") -> ResolvedRationale:
    """Turn every mark into indices of `words`, which are the passage's words, subwords or sentences, as `unit` says.

    A mark that does not fit raises `InvalidInput`, whose `field` is the mark's place in the request.
    """
    finder = _MarkFinder(passage, words)
    span = None if rationale.span is None else _resolve_span(rationale.span, finder)
    rank = None if rationale.rank is None else _resolve_rank(rationale.rank, finder, unit)
    return ResolvedRationale(span=span, rank=rank)


def _resolve_span(marks: Sequence[Mark], finder: "_MarkFinder") -> list[int]:
    position_of_mark = {mark: position for position, mark in enumerate(marks)}  # A repeated mark is sought once.
    matches = [finder.find(mark, f"rationale.span[{position}]") for mark, position in position_of_mark.items()]
    return finder.word_indices(matches)


def _resolve_rank(entries: Sequence[Mark | list[Mark]], finder: "_MarkFinder", unit: str) -> list[list[int]]:
    rank: list[list[int]] = []
    ranked: set[int] = set()
    for position, entry in enumerate(entries):
        field = f"rationale.rank[{position}]"
        tied_marks = entry if isinstance(entry, list) else [entry]
        tie = []
        for mark in tied_marks:
            indices = finder.word_indices([finder.find(mark, field)])
            # People rank words: one may be several subwords, and several may lie in one sentence.
            if len(indices) > 1 and unit != "subword":
                raise _invalid(f"covers the words {_describe(indices)}; name one, or list them as a tie", field)
            if ranked.intersection(indices) and unit != "sentence":
                raise _invalid(f"ranks word {indices[0]} a second time", field)
            tie += [index for index in indices if index not in ranked]
            ranked.update(indices)
        if tie:
            rank.append(sorted(tie))
    return rank


def _invalid(cause: str, field: str) -> InvalidInput:
    return InvalidInput(cause, code="invalid_rationale", field=field)


def _ambiguous(cause: str, field: str) -> InvalidInput:
    return InvalidInput(cause, code="ambiguous_rationale", field=field)


def _describe(indices: list[int]) -> str:
    if len(indices) <= _MOST_INDICES_IN_A_MESSAGE:
        return str(indices)
    return f"{indices[0]} to {indices[-1]}"


class _MarkFinder:
    """Finds the words that marks name in one passage.

    A match is a word's index, or a range of positions among the words that are not empty. A range takes no time to
    make however many words it has, so many long marks that overlap stay cheap.
    """

    def __init__(self, passage: Passage, words: Sequence[Span]) -> None:
        self._passage = passage
        self._words = words
        self._nonempty_indices = [index for index, word in enumerate(words) if word.start < word.end]
        self._nonempty_words = SpanIndex([words[index] for index in self._nonempty_indices])
        self._search = _PhraseSearch(passage)
        self._span_of_text_mark: dict[str, Span] = {}

    def find(self, mark: Mark, field: str) -> int | range:
        """The match of one mark. `field` is the place to blame if there is none."""
        if isinstance(mark, int):
            if not 0 <= mark < len(self._words):
                raise _invalid(f"there is no word {mark}; the indices run from 0 to {len(self._words) - 1}", field)
            return mark
        span = self._span_of_range(mark, field) if isinstance(mark, TextRange) else self._span_of_text(mark, field)
        touched = self._nonempty_words.touching(span)
        if not touched:
            raise _invalid(f"the characters {span.start} to {span.end} touch no word", field)
        return touched

    def word_indices(self, matches: Sequence[int | range]) -> list[int]:
        """The indices of the words that any of the matches covers, in order."""
        indices = {match for match in matches if isinstance(match, int)}
        ranges = [match for match in matches if isinstance(match, range)]
        covered_up_to = 0
        for touched in sorted(ranges, key=lambda touched: touched.start):
            first_new = max(covered_up_to, touched.start)
            indices.update(self._nonempty_indices[first_new : touched.stop])
            covered_up_to = max(covered_up_to, touched.stop)
        return sorted(indices)

    def _span_of_range(self, mark: TextRange, field: str) -> Span:
        if mark.segment >= len(self._passage):
            raise _invalid("segment 1 needs a text_pair", field)
        length = len(self._passage[mark.segment])
        if not mark.start < mark.end <= length:
            raise _invalid(f"{mark.start} to {mark.end} is no range within the text's {length} characters", field)
        return Span(mark.segment, mark.start, mark.end)

    def _span_of_text(self, mark: str, field: str) -> Span:
        if mark not in self._span_of_text_mark:
            if len(self._span_of_text_mark) == _MOST_TEXT_MARKS:
                raise TooLarge(f"at most {_MOST_TEXT_MARKS:,} marks can be text; give indices or ranges", field=field)
            self._span_of_text_mark[mark] = self._only_occurrence(mark, field)
        return self._span_of_text_mark[mark]

    def _only_occurrence(self, mark: str, field: str) -> Span:
        """Occurrences in the case that was typed win over those in another."""
        as_typed = canonical(mark)
        in_any_case = self._search.occurrences(mark, field)
        in_typed_case = [span for span in in_any_case if canonical(span.text(self._passage)) == as_typed]
        candidates = self._candidates(in_typed_case, mark) or self._candidates(in_any_case, mark)
        if not candidates:
            raise _invalid(f"{quote_some([mark])} is not a word or phrase of the text; {self._hint(mark)}", field)
        if len(candidates) > 1:
            raise _ambiguous(
                f"{quote_some([mark])} is in the text {len(candidates)} times, at positions "
                f"{self._describe_positions(candidates)}; give the index or the character range of the one you mean",
                field,
            )
        return candidates[0]

    def _candidates(self, occurrences: list[Span], mark: str) -> list[Span]:
        """The occurrences that a person may have meant. "art" does not mean a part of "start"."""
        whole_words = [span for span in occurrences if self._is_whole_words(span)]
        if whole_words:
            return whole_words
        is_phrase = len(mark.split()) > 1
        if is_phrase or is_written_without_blanks(mark):
            return occurrences
        return [span for span in occurrences if self._is_listed_or_crosses_words(span)]

    def _is_whole_words(self, span: Span) -> bool:
        return (span.segment, span.start) in self._word_edges and (span.segment, span.end) in self._word_edges

    def _is_listed_or_crosses_words(self, span: Span) -> bool:
        """Whether a part of a word is an entry of the word list, as a subword is, or reaches over several entries."""
        touched = self._nonempty_words.touching(span)
        if len(touched) == 1:
            return self._words[self._nonempty_indices[touched.start]] == span
        return len(touched) > 1

    def _hint(self, mark: str) -> str:
        words = self._words[:_MOST_WORDS_TO_GUESS_FROM]
        spellings = {word.text(self._passage)[:_MOST_LETTERS_TO_GUESS_FROM] for word in words}
        guesses = difflib.get_close_matches(mark[:_MOST_LETTERS_TO_GUESS_FROM], spellings, n=1)
        if guesses:
            return f"did you mean {guesses[0]!r}?"
        return "spell it as the text does, or give its index"

    def _describe_positions(self, spans: list[Span]) -> str:
        first_words = []
        for span in spans[:_MOST_INDICES_IN_A_MESSAGE]:
            if touched := self._nonempty_words.touching(span):
                first_words.append(self._nonempty_indices[touched.start])
        return " and ".join(map(str, first_words))

    @cached_property
    def _word_edges(self) -> set[tuple[int, int]]:
        """The segment and the offset of each start and end of the text's own words, whatever the word list is."""
        return {(word.segment, edge) for word in split_words(self._passage) for edge in (word.start, word.end)}


class _PhraseSearch:
    """Finds a phrase in a passage, whatever its case, the length of its blanks and the spelling of its accents.

    All searches share one budget of compared characters, so that their work is linear in the passage.
    """

    def __init__(self, passage: Passage) -> None:
        self._passage = passage
        length = sum(map(len, passage))
        self._budget = _COMPARED_CHARACTERS_IN_ANY_TEXT + _COMPARED_CHARACTERS_A_CHARACTER * length

    def occurrences(self, phrase: str, field: str) -> list[Span]:
        """Every occurrence, in order. `field` is the place to blame if the budget runs out."""
        without_blanks = "".join(spell(phrase)).casefold()
        with_blanks = canonical(phrase).casefold()
        if not without_blanks:
            return []
        spans = []
        start = self._folded_text.find(without_blanks)
        while start >= 0:
            self._spend(len(without_blanks), phrase, field)
            if span := self._span_of_letters(start, start + len(without_blanks)):
                blank_count = max(span.end - span.start - len(without_blanks), 0)
                self._spend(blank_count, phrase, field)
                if canonical(span.text(self._passage)).casefold() == with_blanks:
                    spans.append(span)
            start = self._folded_text.find(without_blanks, start + 1)
        return spans

    def _span_of_letters(self, start: int, end: int) -> Span | None:
        """Where a slice of the folded text lies in the passage, or None if it cuts a letter."""
        letter_at = self._letter_at_offset
        if start not in letter_at or end not in letter_at:
            return None
        return self._letters.span(letter_at[start], letter_at[end] - 1)

    def _spend(self, characters: int, phrase: str, field: str) -> None:
        self._budget -= characters
        if self._budget < 0:
            raise _ambiguous(
                f"{quote_some([phrase])} and the marks before it occur too often in the text; give indices or ranges",
                field,
            )

    @cached_property
    def _letters(self) -> Letters:
        return Letters.of(self._passage)

    @cached_property
    def _folded_letters(self) -> list[str]:
        return [letter.casefold() for letter in self._letters.spelled]

    @cached_property
    def _folded_text(self) -> str:
        """The passage as one string, without case and without blanks."""
        return "".join(self._folded_letters)

    @cached_property
    def _letter_at_offset(self) -> dict[int, int]:
        """The index of the letter that starts at an offset of the folded text. The text's end counts as one too."""
        offsets = accumulate(map(len, self._folded_letters), initial=0)
        return {offset: index for index, offset in enumerate(offsets)}
