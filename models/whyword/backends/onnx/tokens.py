"""Texts into rows of tokens, within the model's window."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding

from whyword.backends.onnx.chunks import ChunkTokenizer
from whyword.backends.onnx.controls import without_spellable_controls
from whyword.backends.onnx.packing import TokenRow
from whyword.bundles.bundle import Manifest
from whyword.errors import UnsupportedModel
from whyword.text.words import Passage, Span, split_words


@dataclass(frozen=True, eq=False)
class Encoded:
    """A passage as the model reads it."""

    passage: Passage
    """What is left after the cut at the window."""
    truncated: bool
    row: TokenRow
    places: NDArray[np.int32]
    """Each token's segment, start and end, [tokens, 3]. A control token's segment is -1.

    As objects, millions of them would stall the collector.
    """
    unknown: tuple[Span, ...]
    """The characters for which the model has no token."""


class BundleTokenizer:
    """A bundle's tokenizer. It is never changed after loading, so threads may share it."""

    def __init__(self, file: Path, manifest: Manifest) -> None:
        try:
            self._tokenizer, self._unknown = without_spellable_controls(file.read_text(encoding="utf-8-sig"))
            self._by_chunks = ChunkTokenizer.of(self._tokenizer)
        except Exception as error:  # tokenizers raises bare Exceptions.
            raise UnsupportedModel(f"cannot read the tokenizer {file}: {error}") from error
        self._manifest = manifest
        self.window, self.cuts_start = manifest.window, manifest.cuts_start

    def encode(self, passage: Passage) -> Encoded:
        """Tokenise, first cutting at a word whatever lies past the window."""
        whole = passage
        while len(encoding := self._tokenizer.encode(passage[0], passage[1] if passage[1:] else None)) > self.window:
            passage = self._shorten(passage)
        segments = [-1 if segment is None else segment for segment in encoding.sequence_ids]
        places = np.column_stack([segments, np.reshape(encoding.offsets, (-1, 2))]).astype(np.int32)
        is_unknown = (np.array(encoding.ids) == self._unknown) & (places[:, 0] >= 0)
        unknown = tuple(Span(*place) for place in places[is_unknown].tolist())
        return Encoded(passage, passage != whole, self._row(encoding), places, unknown)

    def rows(self, passages: Sequence[Passage]) -> list[TokenRow]:
        """The rows of passages that were masked from one that fits."""
        return [
            # Deleting a word can join two others, and so add tokens.
            row if len(row.ids) <= self.window else self.encode(passage).row
            for row, passage in zip(self._uncut_rows(passages), passages, strict=True)
        ]

    def offsets(self, text: str) -> list[tuple[int, int]]:
        """The characters of each token, however long the text is."""
        return list(self._tokenizer.encode(text, add_special_tokens=False).offsets)

    def room(self, *, pair: bool) -> int:
        """The tokens that a row has for its texts, beside the control tokens."""
        return int(self.window - self._tokenizer.num_special_tokens_to_add(pair))

    def _uncut_rows(self, passages: Sequence[Passage]) -> list[TokenRow]:
        texts = [passage[0] for passage in passages if len(passage) == 1]
        if self._by_chunks and len(texts) == len(passages) and (rows := self._by_chunks.rows(texts)):
            return rows
        inputs = [passage if len(passage) == 2 else passage[0] for passage in passages]
        return [self._row(encoding) for encoding in self._tokenizer.encode_batch_fast(inputs)]

    def _row(self, encoding: Encoding) -> TokenRow:
        # GPT-2 has no control tokens, so its row of an empty text would have no token to answer from.
        ids = tuple(encoding.ids) or (self._manifest.pad_id,)
        has_types = self._manifest.feeds_types and len(encoding) > 0
        return TokenRow(ids, tuple(encoding.type_ids) if has_types else (0,) * len(ids))

    def _shorten(self, passage: Passage) -> Passage:
        """Cut the longer text, down to half of the window if the other needs the rest."""
        offsets = [self.offsets(text) for text in passage]
        room = self.room(pair=len(passage) == 2)
        longer = max(range(len(passage)), key=lambda segment: len(offsets[segment]))
        others = sum(map(len, offsets)) - len(offsets[longer])
        keep = _keep_end if self.cuts_start else _keep_start
        kept = keep(passage[longer], offsets[longer], max(room - others, room // 2))
        return (*passage[:longer], kept, *passage[longer + 1 :])


def _keep_start(text: str, offsets: list[tuple[int, int]], tokens: int) -> str:
    """The whole words among the first so many tokens. A single word that fills them has to be cut inside."""
    limit = min(offsets[tokens][0], len(text) - 1)
    return text[: max((word.end for word in split_words([text]) if word.end <= limit), default=limit)]


def _keep_end(text: str, offsets: list[tuple[int, int]], tokens: int) -> str:
    """Likewise. The blank before the first word stays, since it may be a part of that word's token."""
    limit = max(offsets[-tokens - 1][1], 1)
    word_ends = (word.end for word in split_words([text])[:-1] if word.end >= limit)
    return text[min(word_ends, default=limit) :]
