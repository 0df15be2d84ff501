"""False statements from a true one, by masking words and filling in what fits the grammar but not the facts."""

import random
import re

import torch
import transformers

from whyword.errors import InvalidInput
from whyword.text.words import Span, split_words
from whyword_training.pretrained import load_pretrained

_SHORTEST_WORD = 4  # Shorter ones are mostly articles and prepositions, whose swap breaks only the grammar.
_SHORTEST_REPLACEMENT = 3
_STEM_LENGTH = 4
_MOST_SWAPS = 2
_TRIES_PER_DISTRACTOR = 5
_GUESSES_LOOKED_AT = 5000
_WORD_START_MARKS = ("▁", "Ġ")
_CONTINUATION_MARK = "##"


class DistractorMaker:
    """Swaps words for a masked language model's guesses, from the first to the last of `ranks`, which count from 1.

    Its very best guesses are often true too.
    """

    def __init__(self, model: str, *, ranks: tuple[int, int], device: str = "auto") -> None:
        self._model, self._tokenizer = load_pretrained(transformers.AutoModelForMaskedLM, model, device)
        self._first_rank, self._last_rank = ranks

    def make(self, truth: str, count: int, generator: random.Random) -> list[str]:
        """Up to `count` different statements. There are fewer if the truth has no word to swap."""
        words = _swappable_words(truth)
        if not words:
            return []
        distractors: list[str] = []
        for _ in range(_TRIES_PER_DISTRACTOR * count):
            statement = self._swap_some(truth, words, generator)
            if statement != truth and statement not in distractors:
                distractors.append(statement)
            if len(distractors) == count:
                break
        return distractors

    def _swap_some(self, text: str, words: list[Span], generator: random.Random) -> str:
        swap_count = generator.randint(1, min(_MOST_SWAPS, len(words)))
        # From the end, so that a swap moves no word that is still to come.
        for word in sorted(generator.sample(words, swap_count), reverse=True):
            before = text[: word.start]
            after = text[word.end :]
            replacements = self._replacements(before, word.text([text]), after)
            if replacements:
                text = before + generator.choice(replacements) + after
        return text

    def _replacements(self, before: str, word: str, after: str) -> list[str]:
        """Whole words in the old one's case, other than its own forms and the sentence's other words."""
        other_words = set(re.findall(r"\w+", f"{before} {after}".lower()))
        stem = word.lower()[:_STEM_LENGTH]
        shortest = min(_SHORTEST_REPLACEMENT, len(word))

        replacements: list[str] = []
        for piece in _starting_words(self._guess_pieces(before, word, after)):
            guess = self._tokenizer.convert_tokens_to_string([piece]).strip().lower()
            is_word = guess.isalpha() and len(guess) >= shortest
            is_new = guess not in other_words and not guess.startswith(stem)
            replacement = guess.capitalize() if word[0].isupper() else guess
            if is_word and is_new and replacement not in replacements:
                replacements.append(replacement)
            if len(replacements) == self._last_rank:
                break
        return replacements[self._first_rank - 1 :] or replacements

    def _guess_pieces(self, before: str, word: str, after: str) -> list[str]:
        """The model's guesses at the masked `word`, best first."""
        tokenizer = self._tokenizer
        inputs = tokenizer(before + tokenizer.mask_token + after, return_tensors="pt").to(self._model.device)
        is_masked = inputs["input_ids"][0] == tokenizer.mask_token_id
        if is_masked.sum() != 1 or len(is_masked) > tokenizer.model_max_length:
            raise InvalidInput(f"{before + word + after!r:.60} is too long, or holds {tokenizer.mask_token}; change it")
        with torch.inference_mode():
            (logits,) = self._model(**inputs).logits[0, is_masked]
        logits = logits[: len(tokenizer)]  # A model may have more outputs than its tokenizer has pieces.
        best_ids = logits.topk(min(_GUESSES_LOOKED_AT, len(logits))).indices.tolist()
        return list(tokenizer.convert_ids_to_tokens(best_ids))


def _swappable_words(truth: str) -> list[Span]:
    words = [word for word in split_words([truth]) if word.text([truth]).isalpha()]
    long_words = [word for word in words if word.end - word.start >= _SHORTEST_WORD]
    return long_words or words


def _starting_words(pieces: list[str]) -> list[str]:
    """The pieces that start a word. A vocabulary marks either those or the others."""
    marked_starts = [piece for piece in pieces if piece.startswith(_WORD_START_MARKS)]
    return marked_starts or [piece for piece in pieces if not piece.startswith(_CONTINUATION_MARK)]
