"""Pseudo-log-likelihood (Salazar et al. 2020), by which MickeyProbe ranks statements (Lin et al. 2021)."""

import numpy as np

from whyword.arrays import Floats
from whyword.backends.onnx.packing import TokenRow
from whyword.backends.runner import Runner
from whyword.errors import InvalidInput
from whyword.methods.normalise import TIE, ranks
from whyword.schema import Masking, Probe, ProbedWord, ProbeRequest, Statement
from whyword.tasks.classifier import Classifier, require_words, unknown_words
from whyword.tasks.cost import Cost
from whyword.text.shares import token_shares, visible_places
from whyword.text.words import split_words

_TOKENS_AT_ONCE = 1_000_000  # A statement's masked copies grow with the square of its length.
_MOST_WORDS = 512  # Only a run of unknown characters has more words than tokens.
_BYTES_A_COPIED_TOKEN = 8
_A_WORD = Cost(arithmetic=1e-5, memory=1100)


class ProbeJob:
    """A checked and tokenised request."""

    def __init__(self, classifier: Classifier, request: ProbeRequest, timeout: float | None) -> None:
        self._classifier, self._request = classifier, request
        self._statements: dict[str, _Statement] = {}
        for index, text in enumerate(request.statements):
            if text not in self._statements:
                self._statements[text] = _Statement(classifier, text, f"statements[{index}]")
        tokens = sum(statement.cost for statement in self._statements.values())
        words = sum(len(self._statements[text].words) for text in request.statements)
        copies = Cost(tokens, memory=min(tokens, _TOKENS_AT_ONCE) * _BYTES_A_COPIED_TOKEN)
        self.cost = copies + _A_WORD * words
        classifier.require_time(self.cost, timeout, "statements")

    def run(self, runner: Runner) -> Probe:
        terms = self._terms(runner)
        totals = np.array([terms[text].sum() for text in self._request.statements])
        replies = []
        places = ranks(totals, tie=TIE).tolist()
        for text, total, rank in zip(self._request.statements, totals.tolist(), places, strict=True):
            runner.checkpoint()
            statement = self._statements[text]
            words = [
                ProbedWord(text=word.text([text]), start=word.start, end=word.end, log_likelihood=share)
                for word, share in zip(statement.words, (statement.shares() @ terms[text]).tolist(), strict=True)
            ]
            warnings = unknown_words([statement.encoded])
            replies.append(
                Statement(
                    text=text, log_likelihood=total, rank=rank, tokens=len(terms[text]), words=words, warnings=warnings
                )
            )
        return Probe(statements=replies)

    def _terms(self, runner: Runner) -> dict[str, Floats]:
        """Each statement's log-probabilities, [tokens]. The copies of all statements share model calls."""
        mask_id = self._classifier.manifest.mask_id
        assert mask_id is not None
        groups: list[list[str]] = [[]]
        size = 0
        for text, statement in self._statements.items():
            if (size := size + statement.cost) > _TOKENS_AT_ONCE and groups[-1]:
                groups.append([])
                size = statement.cost
            groups[-1].append(text)
        terms: dict[str, Floats] = {}
        for group in groups:
            copies = {text: self._statements[text].copies(mask_id, self._request.masking) for text in group}
            rows = list(dict.fromkeys(row for own in copies.values() for row in own))
            found = dict(zip(rows, runner.logits(rows)[:, 0], strict=True))
            terms |= {text: np.array([found[row] for row in own]) for text, own in copies.items()}
        return terms


class _Statement:
    def __init__(self, classifier: Classifier, text: str, field: str) -> None:
        require_words(text, field)
        self.encoded = classifier.tokens.encode((text,))
        if self.encoded.truncated:  # A sum with terms left out would rank too high.
            raise InvalidInput(
                f"it is longer than the model's {classifier.manifest.window} tokens; shorten it",
                code="too_long",
                field=field,
            )
        self.words = split_words([text])
        if len(self.words) > (most := max(_MOST_WORDS, classifier.manifest.window)):
            raise InvalidInput(f"it has more than {most:,} words; shorten it", code="too_long", field=field)
        self._positions = np.flatnonzero(self.encoded.places[:, 0] >= 0).tolist()
        if not self._positions:
            raise InvalidInput("the model has no token for any of it", code="blank_text", field=field)
        self.cost = len(self._positions) * len(self.encoded.places)

    def shares(self) -> Floats:
        """[words, tokens], where each token adds up to 1. One of blanks alone counts for the word before it."""
        places = visible_places(self.encoded.passage, self.encoded.places[self._positions])
        shares = token_shares(self.words, places)
        for token in np.flatnonzero(shares.sum(axis=0) == 0):
            shares[shares[:, token - 1].argmax() if token else 0, token] = 1
        return np.asarray(shares / shares.sum(axis=0))

    def copies(self, mask_id: int, masking: Masking) -> list[TokenRow]:
        """One for each token. `word` also masks the later tokens of its word: Kauf and Ivanova's PLL-word-l2r."""
        owners = self.shares().argmax(axis=0).tolist() if masking == "word" else range(len(self._positions))
        ids, types, _ = self.encoded.row
        rows = []
        for token, at in enumerate(self._positions):
            masked = list(ids)
            for later, owner in zip(self._positions[token:], owners[token:], strict=True):
                if owner != owners[token]:
                    break
                masked[later] = mask_id
            rows.append(TokenRow(tuple(masked), types, (at, ids[at])))
        return rows
