"""The words that a model leans on across a corpus, and that people do not mark."""

from collections import defaultdict
from dataclasses import dataclass

from whyword.evaluation.audit.report import UnmarkedWord
from whyword.schema import ResolvedRationale, Word

FEWEST_TEXTS_OF_A_WORD = 3
_MOST_MARKED_SHARE = 0.02  # In a large corpus somebody's span runs over every word now and then.
_LEAST_TIMES_EVEN = 1.5
_MOST_LISTED = 10
_MOST_WORDS_HELD = 300_000


@dataclass(slots=True)
class _WordUsage:
    """A word's share is its part of a text's absolute scores. An even share would be one over their number."""

    texts: int = 0
    total_share: float = 0.0
    total_even_share: float = 0.0
    times_strongest: int = 0
    times_marked: int = 0
    last_text: int = 0
    """The number of the last text that had it, so that a text counts once however often it has the word."""

    @property
    def excess_share(self) -> float:
        return self.total_share - self.total_even_share

    @property
    def stands_out_unmarked(self) -> bool:
        is_common = self.texts >= FEWEST_TEXTS_OF_A_WORD
        is_leaned_on = self.total_share >= _LEAST_TIMES_EVEN * self.total_even_share
        is_seldom_marked = self.times_marked <= _MOST_MARKED_SHARE * self.texts
        return is_common and is_leaned_on and is_seldom_marked


class CorpusWordUsage:
    """How the model and people use each word of a corpus, whatever its case."""

    def __init__(self) -> None:
        self._usage: defaultdict[str, _WordUsage] = defaultdict(_WordUsage)
        self._text_count = 0

    def add(self, words: list[Word], rationale: ResolvedRationale, *, is_new_text: bool) -> None:
        """Count one result. Of a text that was counted before, only this annotator's marks are added."""
        if is_new_text:
            self._add_scores(words)
        marked = [*(rationale.span or ()), *rationale.ranked_words()]
        for spelling in {words[index].text.casefold() for index in marked}:
            self._usage[spelling].times_marked += 1
        if len(self._usage) > _MOST_WORDS_HELD:
            self._forget_the_rarer_half()

    def unmarked(self) -> list[UnmarkedWord]:
        """Those with the most share beyond an even one, summed over the corpus, come first."""
        standing_out = {spelling: usage for spelling, usage in self._usage.items() if usage.stands_out_unmarked}
        ordered = sorted(standing_out, key=lambda spelling: (standing_out[spelling].excess_share, spelling))
        words = []
        for spelling in reversed(ordered[-_MOST_LISTED:]):
            usage = standing_out[spelling]
            words.append(
                UnmarkedWord(
                    word=spelling,
                    texts=usage.texts,
                    strongest=usage.times_strongest,
                    marked=usage.times_marked,
                    share=usage.total_share / usage.texts,
                )
            )
        return words

    def _add_scores(self, words: list[Word]) -> None:
        scored = [(word.text.casefold(), abs(word.score)) for word in words if word.score is not None and word.text]
        if not scored:
            return
        spellings, sizes = zip(*scored, strict=True)
        total_size = sum(sizes) or 1.0
        even_share = 1 / len(sizes)
        self._text_count += 1
        for spelling, size in scored:
            usage = self._usage[spelling]
            usage.total_share += size / total_size
            usage.total_even_share += even_share
            if usage.last_text != self._text_count:
                usage.last_text = self._text_count
                usage.texts += 1
        top_word = spellings[sizes.index(max(sizes))]
        self._usage[top_word].times_strongest += 1

    def _forget_the_rarer_half(self) -> None:
        """So that names and numbers cannot fill the memory."""
        commonest_first = sorted(self._usage, key=lambda spelling: -self._usage[spelling].texts)
        for spelling in commonest_first[_MOST_WORDS_HELD // 2 :]:
            del self._usage[spelling]
