"""False statements from a true one, by masking words and filling in what fits the grammar but not the facts."""

import random
import re

import torch
import transformers

from whyword.errors import InvalidInput
from whyword.text.words import split_words
from whyword_training.finetune import choose_device
from whyword_training.translation import pretrained

_SHORTEST_WORD = 4  # Shorter ones are mostly articles and prepositions, whose swap breaks only the grammar.
_MOST_SWAPS = 2
_TRIES = 5
_LOOKED_AT = 5000


class Distractor:
    """Draws a word from the `ranks` of a masked language model's guesses. Its very best ones are often true too."""

    def __init__(self, model: str, *, ranks: tuple[int, int], device: str = "auto") -> None:
        self._tokenizer = pretrained(transformers.AutoTokenizer, model)
        self._model = pretrained(transformers.AutoModelForMaskedLM, model).to(choose_device(device)).eval()
        self._ranks = ranks

    def __call__(self, truth: str, count: int, generator: random.Random) -> list[str]:
        """Up to `count` different statements. There are fewer if the truth has no word to swap."""
        words = [word for word in split_words([truth]) if word.text([truth]).isalpha()]
        words = [word for word in words if word.end - word.start >= _SHORTEST_WORD] or words
        found: dict[str, None] = {}
        for _ in range(_TRIES * count if words else 0):
            text = truth
            swapped = generator.sample(words, generator.randint(1, min(_MOST_SWAPS, len(words))))
            for _, start, end in sorted(swapped, reverse=True):
                if candidates := self._candidates(text[:start], text[start:end], text[end:]):
                    text = text[:start] + generator.choice(candidates) + text[end:]
            if text != truth:
                found[text] = None
            if len(found) == count:
                break
        return list(found)

    def _candidates(self, before: str, word: str, after: str) -> list[str]:
        """Whole words in the old one's case, other than its own forms and the sentence's other words."""
        tokenizer = self._tokenizer
        inputs = tokenizer(before + tokenizer.mask_token + after, return_tensors="pt").to(self._model.device)
        masked = inputs["input_ids"][0] == tokenizer.mask_token_id
        if masked.sum() != 1 or len(masked) > tokenizer.model_max_length:
            raise InvalidInput(f"{before + word + after!r:.60} is too long, or holds {tokenizer.mask_token}; change it")
        with torch.inference_mode():
            logits = self._model(**inputs).logits[0, masked][0, : len(tokenizer)]
        pieces = tokenizer.convert_ids_to_tokens(logits.topk(min(_LOOKED_AT, len(logits))).indices.tolist())
        marked = any(piece.startswith(("▁", "Ġ")) for piece in pieces)  # Or else `##` marks the other pieces.
        taken, stem = set(re.findall(r"\w+", (before + " " + after).lower())), word.lower()[:_SHORTEST_WORD]
        found: dict[str, None] = {}
        for piece in pieces:
            new = tokenizer.convert_tokens_to_string([piece]).strip().lower()
            whole = piece.startswith(("▁", "Ġ")) if marked else not piece.startswith("##")
            if (
                whole
                and new.isalpha()
                and len(new) >= min(3, len(word))
                and new not in taken
                and not new.startswith(stem)
            ):
                found[new.capitalize() if word[0].isupper() else new] = None
            if len(found) == self._ranks[1]:
                break
        return list(found)[self._ranks[0] - 1 :] or list(found)
