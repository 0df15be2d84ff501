"""Pseudo-log-likelihood (Salazar et al. 2020), by which MickeyProbe ranks statements (Lin et al. 2021)."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from whyword.arrays import Floats
from whyword.backends.calls import Row
from whyword.backends.runner import CachingRunner, Runner
from whyword.backends.tokenizer import ModelTokenizer
from whyword.errors import InvalidInput
from whyword.methods.normalise import TIE, ranks
from whyword.schema import Masking, Probe, ProbedWord, ProbeRequest, Statement
from whyword.tasks.checks import require_words, unknown_words
from whyword.tasks.classifier import Classifier
from whyword.tasks.cost import Cost
from whyword.tasks.job import Job
from whyword.text.shares import token_shares, visible_places
from whyword.text.words import split_words

_TOKENS_AT_ONCE = 1_000_000  # A statement's masked copies grow with the square of its length.
_MOST_WORDS = 512  # Only a run of unknown characters has more words than tokens.
_BYTES_A_COPIED_TOKEN = 8
_A_WORD = Cost(arithmetic=1e-5, memory=1100)


class ProbeJob(Job[Probe]):
    """Statements to rank. One that comes again runs once."""

    def __init__(self, classifier: Classifier, request: ProbeRequest, timeout: float | None) -> None:
        self._request = request
        self._statements: dict[str, _TokenisedStatement] = {}
        for index, text in enumerate(request.statements):
            if text not in self._statements:
                self._statements[text] = _TokenisedStatement(classifier.backend.tokens, text, f"statements[{index}]")
        token_count = sum(statement.copied_tokens for statement in self._statements.values())
        word_count = sum(len(self._statements[text].words) for text in request.statements)
        of_copies = Cost(token_count, memory=min(token_count, _TOKENS_AT_ONCE) * _BYTES_A_COPIED_TOKEN)
        self.cost = of_copies + _A_WORD * word_count
        classifier.require_time(self.cost, timeout, "statements")

    def run(self, runner: Runner) -> Probe:
        terms = self._log_probabilities(runner)
        texts = self._request.statements
        totals = np.array([terms[text].sum() for text in texts])
        replies = []
        for text, rank in zip(texts, ranks(totals, tie=TIE).tolist(), strict=True):
            runner.checkpoint()
            replies.append(self._statements[text].reply(terms[text], rank))
        return Probe(statements=replies)

    def _log_probabilities(self, runner: Runner) -> dict[str, Floats]:
        """Of each statement's tokens, [tokens]. The copies of a group's statements share model calls."""
        terms = {}
        for group in self._groups():
            copies = {text: self._statements[text].copies(self._request.masking) for text in group}
            caching_runner = CachingRunner(runner)
            caching_runner.logits([row for rows in copies.values() for row in rows])
            for text, rows in copies.items():
                terms[text] = caching_runner.logits(rows)[:, 0]
        return terms

    def _groups(self) -> Iterator[list[str]]:
        """The statements, as many at a time as memory allows."""
        group: list[str] = []
        token_count = 0
        for text, statement in self._statements.items():
            if group and token_count + statement.copied_tokens > _TOKENS_AT_ONCE:
                yield group
                group, token_count = [], 0
            group.append(text)
            token_count += statement.copied_tokens
        yield group


JOB = ProbeJob


class _TokenisedStatement:
    def __init__(self, tokens: ModelTokenizer, text: str, field: str) -> None:
        require_words(text, field)
        self._tokens = tokens
        self._text = text
        self._encoded = tokens.encode((text,))
        if self._encoded.passage != (text,):  # A sum with terms left out would rank too high.
            cause = f"it is longer than the model's {tokens.window} tokens; shorten it"
            raise InvalidInput(cause, code="too_long", field=field)
        self.words = split_words([text])
        most_words = max(_MOST_WORDS, tokens.window or 0)
        if len(self.words) > most_words:
            raise InvalidInput(f"it has more than {most_words:,} words; shorten it", code="too_long", field=field)
        is_of_text = self._encoded.places[:, 0] >= 0
        self._positions: list[int] = np.flatnonzero(is_of_text).tolist()
        if not self._positions:
            raise InvalidInput("the model has no token for any of it", code="blank_text", field=field)
        self.copied_tokens = len(self._positions) * self._encoded.row.size

    def copies(self, masking: Masking) -> list[Row]:
        """One for each token. `word` also masks the later tokens of its word: Kauf and Ivanova's PLL-word-l2r."""
        if masking == "token":
            return [self._tokens.masked_row(self._encoded, [position]) for position in self._positions]
        word_at = dict(zip(self._positions, self._shares().argmax(axis=0).tolist(), strict=True))
        rows = []
        for _, of_one_word in groupby(self._positions, key=word_at.get):
            positions = list(of_one_word)
            rows += [self._tokens.masked_row(self._encoded, positions[first:]) for first in range(len(positions))]
        return rows

    def reply(self, terms: Floats, rank: int) -> Statement:
        """`terms` are its tokens' log-probabilities."""
        by_word = (self._shares() @ terms).tolist()
        words = [
            ProbedWord(text=word.text([self._text]), start=word.start, end=word.end, log_likelihood=share)
            for word, share in zip(self.words, by_word, strict=True)
        ]
        return Statement(
            text=self._text,
            log_likelihood=float(terms.sum()),
            rank=rank,
            tokens=len(terms),
            words=words,
            warnings=unknown_words([self._encoded]),
        )

    def _shares(self) -> Floats:
        """[words, tokens], where each token adds up to 1. One of blanks alone counts for the word before it."""
        places = visible_places(self._encoded.passage, self._encoded.places[self._positions])
        shares = token_shares(self.words, places)
        for token in np.flatnonzero(shares.sum(axis=0) == 0):
            word_before = shares[:, token - 1].argmax() if token else 0
            shares[word_before, token] = 1
        return np.asarray(shares / shares.sum(axis=0))
