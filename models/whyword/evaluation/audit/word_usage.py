"""The words that a model leans on across a corpus, and that people do not mark."""

from operator import itemgetter

from whyword.evaluation.audit.report import UnmarkedWord
from whyword.evaluation.audit.results import Result

FEWEST_TEXTS_OF_A_WORD = 3
_SELDOM = 0.02  # In a large corpus somebody's span runs over every word now and then.
_TIMES_EVEN = 1.5
_LISTED = 10
_MOST_WORDS = 300_000


class WordUsage:
    """A word's share is its part of its text's absolute scores. An even share would be one over their number."""

    def __init__(self) -> None:
        self._words: dict[str, list[float]] = {}
        """The texts, the shares, the even shares, the times that it was the strongest, and that it was marked."""

    def add(self, result: Result, *, new: bool) -> None:
        """Of a text that is not `new`, only another annotator's marks count."""
        assert result.rationale
        known, words = self._words, result.words
        if new:
            scores = [(word.text.casefold(), abs(word.score)) for word in words if word.score is not None and word.text]
            total, even, seen = sum([score for _, score in scores]) or 1.0, 1 / max(1, len(scores)), set()
            for text, score in scores:
                sums = known.get(text) or known.setdefault(text, [0.0] * 5)
                sums[0] += text not in seen
                sums[1] += score / total
                sums[2] += even
                seen.add(text)
            if scores:
                known[max(scores, key=itemgetter(1))[0]][3] += 1
        marked = {*(result.rationale.span or ()), *(index for tie in result.rationale.rank or () for index in tie)}
        for text in {words[index].text.casefold() for index in marked}:
            known.setdefault(text, [0.0] * 5)[4] += 1
        if len(known) > _MOST_WORDS:  # Forget the rarer half, so that names and numbers cannot fill the memory.
            self._words = dict(sorted(known.items(), key=lambda item: -item[1][0])[: _MOST_WORDS // 2])

    def unmarked(self) -> list[UnmarkedWord]:
        """Those with the most share beyond an even one, summed over the corpus, come first."""
        found = [
            (share - even, word, texts, share, strongest, marked)
            for word, (texts, share, even, strongest, marked) in self._words.items()
            if texts >= FEWEST_TEXTS_OF_A_WORD and marked <= _SELDOM * texts and share >= _TIMES_EVEN * even
        ]
        return [
            UnmarkedWord(word=word, texts=int(texts), strongest=int(strongest), marked=int(marked), share=share / texts)
            for _, word, texts, share, strongest, marked in sorted(found, reverse=True)[:_LISTED]
        ]
