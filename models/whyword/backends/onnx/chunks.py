"""Tokenising many texts that share their words, as the masks of one text do, by tokenising each chunk once.

A chunk is what stands between two spaces. Most tokenizers change characters one by one, split at blanks and drop
them, and then work on each split alone. For those, a text's tokens are exactly its chunks' tokens in a row.
"""

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from tokenizers import Tokenizer

from whyword.backends.onnx.packing import TokenRow
from whyword.text.words import clusters

# Each of these sees one character or grapheme cluster at a time, or composes characters, which a space never joins.
_LOCAL_NORMALIZERS = {"BertNormalizer", "Lowercase", "NFC", "NFD", "NFKC", "NFKD", "Precompiled", "StripAccents"}
_SPLITTERS_AT_BLANKS = {"BertPreTokenizer", "Whitespace", "WhitespaceSplit"}
_SPLITTERS_OF_A_SPLIT = {*_SPLITTERS_AT_BLANKS, "Digits", "Metaspace", "Punctuation"}


@dataclass(frozen=True)
class ChunkTokenizer:
    """For single texts. `before` and `after` are the control tokens around one, and all of its type ids are 0."""

    tokenizer: Tokenizer
    before: tuple[int, ...]
    after: tuple[int, ...]

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> "ChunkTokenizer | None":
        """None unless the tokenizer is known to read each chunk on its own."""
        if not _reads_chunks_alone(tokenizer):
            return None
        word_ids = tokenizer.encode("a", add_special_tokens=False).ids
        two_words = tokenizer.encode("a a")
        if not word_ids or 0 not in two_words.sequence_ids or any(two_words.type_ids):
            return None
        text_start = two_words.sequence_ids.index(0)
        before = tuple(two_words.ids[:text_start])
        after = tuple(two_words.ids[text_start + 2 * len(word_ids) :])
        has_controls = bool(before or after)
        # This also shows that the normalizer leaves a space a blank, and that the text stands once in its row.
        frames_a_text = two_words.ids == [*before, *word_ids, *word_ids, *after]
        frames_no_text = tokenizer.encode("").ids == [*before, *after]
        if has_controls and frames_a_text and frames_no_text:
            return cls(tokenizer, before, after)
        return None

    def rows(self, texts: Sequence[str]) -> list[TokenRow] | None:
        """The rows, however long they are. None if a chunk cannot be read apart from the space beside it."""
        chunks_by_text = [text.split(" ") for text in texts]
        chunks = list(set(chain.from_iterable(chunks_by_text)))
        edge_characters = {character for chunk in chunks for character in chunk[:1] + chunk[-1:]}
        if any(map(_joins_a_space, edge_characters)):
            return None
        encodings = self.tokenizer.encode_batch_fast(chunks, add_special_tokens=False)
        ids_by_chunk = {chunk: encoding.ids for chunk, encoding in zip(chunks, encodings, strict=True)}

        rows = []
        for text_chunks in chunks_by_text:
            ids = list(self.before)
            for chunk in text_chunks:
                ids += ids_by_chunk[chunk]
            ids += self.after
            rows.append(TokenRow(tuple(ids), (0,) * len(ids)))
        return rows


def _reads_chunks_alone(tokenizer: Tokenizer) -> bool:
    normalizers = _steps(tokenizer.normalizer, "normalizers")
    splitters = _steps(tokenizer.pre_tokenizer, "pretokenizers")
    added_tokens = tokenizer.get_added_tokens_decoder().values()

    normalises_locally = all(step["type"] in _LOCAL_NORMALIZERS for step in normalizers)
    splits_at_blanks_first = bool(splitters) and splitters[0]["type"] in _SPLITTERS_AT_BLANKS
    keeps_to_each_split = all(step["type"] in _SPLITTERS_OF_A_SPLIT for step in splitters)
    treats_splits_alike = all(step.get("prepend_scheme") != "first" for step in splitters)
    # An added token is looked for in the whole text, and may hold a space. Control tokens are not looked for.
    seeks_no_added_token = all(token.special and tokenizer.encode_special_tokens for token in added_tokens)
    return all(
        [normalises_locally, splits_at_blanks_first, keeps_to_each_split, treats_splits_alike, seeks_no_added_token]
    )


def _steps(stage: Any, key_of_steps: str) -> list[dict[str, Any]]:
    """The definitions of a stage's steps. A sequence within a sequence stays one step, which is on no list here."""
    if stage is None:
        return []
    definition = json.loads(stage.__getstate__())
    return list(definition[key_of_steps]) if definition["type"] == "Sequence" else [definition]


@functools.lru_cache(4096)
def _joins_a_space(character: str) -> bool:
    """Whether it makes one grapheme cluster with a space, as an accent does. SentencePiece normalises those as one."""
    return len(clusters(f" {character} ")) < 3
