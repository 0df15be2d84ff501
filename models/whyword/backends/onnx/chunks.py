"""Tokenising many texts that share their words, as the masks of one text do, by tokenising each chunk once.

A chunk is what stands between two spaces. For a tokenizer that keeps spaces, a chunk starts with its space, and only
a lone space between two visible characters starts one.
"""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from tokenizers import Tokenizer

from whyword.backends.onnx import chunk_rules
from whyword.backends.onnx.packing import TokenRow
from whyword.text.words import clusters

_BEFORE_A_LONE_SPACE = re.compile(r"(?= \S)(?<=\S)")


@dataclass(frozen=True)
class ChunkTokenizer:
    """For single texts. `before` and `after` are the control tokens around one, and all of its type ids are 0."""

    tokenizer: Tokenizer
    before: tuple[int, ...]
    after: tuple[int, ...]
    keeps_spaces: bool

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> "ChunkTokenizer | None":
        """None unless the tokenizer is known to read each chunk on its own."""
        keeps_spaces = chunk_rules.keeps_spaces(tokenizer)
        if not (keeps_spaces or chunk_rules.drops_spaces(tokenizer)):
            return None
        first_ids = tokenizer.encode("a", add_special_tokens=False).ids
        second_ids = tokenizer.encode(" a" if keeps_spaces else "a", add_special_tokens=False).ids
        two_words = tokenizer.encode("a a")
        if not first_ids or 0 not in two_words.sequence_ids or any(two_words.type_ids):
            return None
        text_start = two_words.sequence_ids.index(0)
        before = tuple(two_words.ids[:text_start])
        after = tuple(two_words.ids[text_start + len(first_ids) + len(second_ids) :])
        has_controls = bool(before or after)
        # This also shows that the normalizer leaves a space a blank, and that the text stands once in its row.
        frames_a_text = two_words.ids == [*before, *first_ids, *second_ids, *after]
        frames_no_text = tokenizer.encode("").ids == [*before, *after]
        if has_controls and frames_a_text and frames_no_text:
            return cls(tokenizer, before, after, keeps_spaces)
        return None

    def rows(self, texts: Sequence[str]) -> list[TokenRow] | None:
        """The rows, however long they are. None if a chunk cannot be read apart from the space beside it."""
        chunks_by_text = [self._split(text) for text in texts]
        chunks = list(set(chain.from_iterable(chunks_by_text)))
        if not self._can_be_read_apart(chunks):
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

    def _split(self, text: str) -> list[str]:
        return _BEFORE_A_LONE_SPACE.split(text) if self.keeps_spaces else text.split(" ")

    def _can_be_read_apart(self, chunks: Sequence[str]) -> bool:
        if self.keeps_spaces:
            chunks = [chunk.strip() for chunk in chunks]
        edge_characters = {character for chunk in chunks for character in chunk[:1] + chunk[-1:]}
        if any(map(_joins_a_space, edge_characters)):
            return False
        return not self.keeps_spaces or all(map(self._stays_visible, edge_characters))

    def _stays_visible(self, character: str) -> bool:
        """If the normalizer drops it or makes it a blank, the space beside it is no longer a lone one."""
        normalizer = self.tokenizer.normalizer
        normalised = normalizer.normalize_str(character) if normalizer else character
        return bool(normalised) and not any(map(chunk_rules.is_spacing, normalised))


@functools.lru_cache(4096)
def _joins_a_space(character: str) -> bool:
    """Whether it makes one grapheme cluster with a space, as an accent does. SentencePiece normalises those as one."""
    return len(clusters(f" {character} ")) < 3
