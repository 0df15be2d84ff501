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
        bare, framed = tokenizer.encode("a", add_special_tokens=False).ids, tokenizer.encode("a a")
        controls_before = next((place for place, segment in enumerate(framed.sequence_ids) if segment == 0), 0)
        before = tuple(framed.ids[:controls_before])
        after = tuple(framed.ids[controls_before + 2 * len(bare) :])
        # This also shows that the normalizer leaves a space a blank, and that the text stands once in its row.
        frames_a_text = framed.ids == [*before, *bare, *bare, *after]
        frames_no_text = tokenizer.encode("").ids == [*before, *after]
        if not (bare and before + after and frames_a_text and frames_no_text) or any(framed.type_ids):
            return None
        return cls(tokenizer, before, after)

    def rows(self, texts: Sequence[str]) -> list[TokenRow] | None:
        """The rows, however long they are. None if a chunk cannot be read apart from the space beside it."""
        chunks_by_text = [text.split(" ") for text in texts]
        chunks = list(set(chain.from_iterable(chunks_by_text)))
        edge_characters = {character for chunk in chunks for character in chunk[:1] + chunk[-1:]}
        if any(map(_joins_a_space, edge_characters)):
            return None
        encodings = self.tokenizer.encode_batch_fast(chunks, add_special_tokens=False)
        ids_of = {chunk: encoding.ids for chunk, encoding in zip(chunks, encodings, strict=True)}

        rows = []
        for own_chunks in chunks_by_text:
            ids = list(self.before)
            for chunk in own_chunks:
                ids += ids_of[chunk]
            ids += self.after
            rows.append(TokenRow(tuple(ids), (0,) * len(ids)))
        return rows


def _reads_chunks_alone(tokenizer: Tokenizer) -> bool:
    normalizers = _steps(tokenizer.normalizer, "normalizers")
    splitters = _steps(tokenizer.pre_tokenizer, "pretokenizers")
    added_tokens = tokenizer.get_added_tokens_decoder().values()
    return (
        all(step["type"] in _LOCAL_NORMALIZERS for step in normalizers)
        and bool(splitters)
        and splitters[0]["type"] in _SPLITTERS_AT_BLANKS
        and all(step["type"] in _SPLITTERS_OF_A_SPLIT for step in splitters)
        and all(step.get("prepend_scheme") != "first" for step in splitters)
        # An added token is looked for in the whole text, and may hold a space. Control tokens are not looked for.
        and all(token.special and tokenizer.encode_special_tokens for token in added_tokens)
    )


def _steps(stage: Any, members: str) -> list[dict[str, Any]]:
    """The definitions of a stage's steps. A sequence within a sequence stays one step, which is on no list here."""
    if stage is None:
        return []
    definition = json.loads(stage.__getstate__())
    return list(definition[members]) if definition["type"] == "Sequence" else [definition]


@functools.lru_cache(4096)
def _joins_a_space(character: str) -> bool:
    """Whether it makes one grapheme cluster with a space, as an accent does. SentencePiece normalises those as one."""
    return len(clusters(f" {character} ")) < 3
