"""Texts into rows of tokens, within the model's window."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tokenizers import Encoding

from whyword.backends.onnx.chunks import ChunkTokenizer
from whyword.backends.onnx.controls import without_spellable_controls
from whyword.backends.onnx.packing import MaskedToken, TokenRow
from whyword.backends.tokenizer import Encoded, ModelTokenizer
from whyword.bundles.bundle import Manifest
from whyword.errors import UnsupportedModel
from whyword.text.words import Offsets, Passage, Span

_NO_SEGMENT = -1  # Of a control token.


class BundleTokenizer(ModelTokenizer):
    """A bundle's tokenizer. It is never changed after loading, so threads may share it."""

    window: int

    def __init__(self, file: Path, manifest: Manifest) -> None:
        try:
            self._tokenizer, self._unknown_id = without_spellable_controls(file.read_text(encoding="utf-8-sig"))
            self._by_chunks = ChunkTokenizer.of(self._tokenizer)
        except Exception as error:  # tokenizers raises bare Exceptions.
            raise UnsupportedModel(f"cannot read the tokenizer {file}: {error}") from error
        self._manifest = manifest
        self.window = manifest.window
        self.cuts_start = manifest.cuts_start

    def offsets(self, text: str) -> Offsets:
        return list(self._tokenizer.encode(text, add_special_tokens=False).offsets)

    def control_count(self, *, pair: bool) -> int:
        return int(self._tokenizer.num_special_tokens_to_add(pair))

    def encode(self, passage: Passage) -> Encoded:
        passage, encoding = self._cut_to_fit(passage)
        segments = [_NO_SEGMENT if segment is None else segment for segment in encoding.sequence_ids]
        offsets = np.reshape(encoding.offsets, (-1, 2))
        places = np.column_stack([segments, offsets]).astype(np.int32)
        is_of_text = places[:, 0] != _NO_SEGMENT
        is_unknown = is_of_text & (np.array(encoding.ids) == self._unknown_id)
        unknown = tuple(Span(*place) for place in places[is_unknown].tolist())
        return Encoded(passage, self._row(encoding), places, unknown)

    def rows(self, passages: Sequence[Passage]) -> list[TokenRow]:
        rows = self._uncut_rows(passages)
        for index, row in enumerate(rows):
            if len(row.ids) > self.window:  # Deleting a word can join two others, and so add tokens.
                _, encoding = self._cut_to_fit(passages[index])
                rows[index] = self._row(encoding)
        return rows

    def masked_row(self, encoded: Encoded, positions: Sequence[int]) -> TokenRow:
        row = encoded.row
        mask_id = self._manifest.mask_id
        assert isinstance(row, TokenRow)
        assert mask_id is not None
        masked_ids = list(row.ids)
        for position in positions:
            masked_ids[position] = mask_id
        asked = MaskedToken(position=positions[0], token_id=row.ids[positions[0]])
        return TokenRow(tuple(masked_ids), row.types, asked)

    def _cut_to_fit(self, passage: Passage) -> tuple[Passage, Encoding]:
        encoding = self._encoding(passage)
        while len(encoding) > self.window:
            passage = self._shorten(passage, cuts_start=self.cuts_start)
            encoding = self._encoding(passage)
        return passage, encoding

    def _encoding(self, passage: Passage) -> Encoding:
        second_text = passage[1] if len(passage) == 2 else None
        return self._tokenizer.encode(passage[0], second_text)

    def _uncut_rows(self, passages: Sequence[Passage]) -> list[TokenRow]:
        texts = [passage[0] for passage in passages if len(passage) == 1]
        has_pairs = len(texts) < len(passages)
        if self._by_chunks and not has_pairs:
            rows = self._by_chunks.rows(texts)
            if rows:
                return rows
        inputs = [passage if len(passage) == 2 else passage[0] for passage in passages]
        return [self._row(encoding) for encoding in self._tokenizer.encode_batch_fast(inputs)]

    def _row(self, encoding: Encoding) -> TokenRow:
        # GPT-2 has no control tokens, so its row of an empty text would have no token to answer from.
        ids = tuple(encoding.ids) or (self._manifest.pad_id,)
        has_types = self._manifest.feeds_types and len(encoding) > 0
        types = tuple(encoding.type_ids) if has_types else (0,) * len(ids)
        return TokenRow(ids, types)
