"""What a Parquet file expands to, found without expanding it. One stored text may stand for any number of values."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

import pyarrow
import pyarrow.compute
import pyarrow.parquet

from whyword.data.tables.limits import Allowance

_MOST_ROWS_A_BATCH, _BYTES_A_BATCH = 1024, 64_000_000
_LISTS_A_BATCH = 1 << 16
_DICTIONARIES, _SHARED_PREFIXES = {"PLAIN_DICTIONARY", "RLE_DICTIONARY"}, "DELTA_BYTE_ARRAY"


class Chunk(NamedTuple):
    """The values of one leaf of the schema in one row group."""

    group: int
    leaf: Any
    metadata: Any

    @property
    def can_repeat_texts(self) -> bool:
        has_such_encoding = not {*_DICTIONARIES, _SHARED_PREFIXES}.isdisjoint(self.metadata.encodings)
        return self.leaf.physical_type == "BYTE_ARRAY" and has_such_encoding

    @property
    def reads_as_dictionary(self) -> bool:
        return _SHARED_PREFIXES not in self.metadata.encodings

    def batches(self, table: Any, rows: int) -> Iterator[Any]:
        for batch in table.iter_batches(rows, row_groups=[self.group], columns=[self.leaf.path], use_threads=False):
            yield batch.column(0)


def safe_batch_size(table: Any, file: BinaryIO, names: Sequence[str]) -> int:
    """How many rows of the columns `names` to read at a time. A file past its `Allowance` is refused.

    `table` is the `ParquetFile` of `file`.
    """
    chunks = list(_chunks(table.metadata, names))
    stored_bytes = sum(chunk.metadata.total_compressed_size for chunk in chunks)
    pages, texts = Allowance(stored_bytes), Allowance(stored_bytes)
    for chunk in chunks:
        pages.spend(size=chunk.metadata.total_uncompressed_size, values=chunk.metadata.num_values)
        texts.spend(size=chunk.metadata.num_values * max(chunk.leaf.length, 0))  # Even a null takes a fixed length.

    repeating = [chunk for chunk in chunks if chunk.can_repeat_texts]
    paths = list({chunk.leaf.path for chunk in repeating})
    unexpanded = pyarrow.parquet.ParquetFile(
        file, metadata=table.metadata, read_dictionary=paths, buffer_size=1 << 20, pre_buffer=False
    )
    batch_size = _MOST_ROWS_A_BATCH
    for chunk in repeating:
        rows = min(max(_BYTES_A_BATCH // _longest_text(chunk, unexpanded), 1), _MOST_ROWS_A_BATCH)
        batch_size = min(batch_size, rows)
        # One row's list may be too large to expand. For other texts, a dictionary would grow with every batch.
        counts_indices = chunk.leaf.max_repetition_level > 0 and chunk.reads_as_dictionary
        for values in chunk.batches(unexpanded, _LISTS_A_BATCH) if counts_indices else chunk.batches(table, rows):
            texts.spend(size=_text_bytes(_innermost(values)))
    return batch_size


def _chunks(metadata: Any, names: Sequence[str]) -> Iterator[Chunk]:
    prefixes = tuple(f"{name}." for name in names)
    for place in range(metadata.num_columns):
        leaf = metadata.schema.column(place)
        if f"{leaf.path}.".startswith(prefixes):
            for group in range(metadata.num_row_groups):
                yield Chunk(group, leaf, metadata.row_group(group).column(place))


def _longest_text(chunk: Chunk, unexpanded: Any) -> int:
    """A bound, from 1, on a text that the chunk repeats. Its first row comes with the whole stored dictionary."""
    longest = chunk.metadata.total_uncompressed_size
    for first_row in islice(chunk.batches(unexpanded, 1), 1) if chunk.reads_as_dictionary else ():
        values = _innermost(first_row)
        if isinstance(values, pyarrow.DictionaryArray):
            longest = pyarrow.compute.max(pyarrow.compute.binary_length(values.dictionary)).as_py() or longest
    return int(max(longest, 1))


def _innermost(values: Any) -> Any:
    """The leaf's own values, out of the lists and structs around them."""
    while values.type.num_fields or isinstance(values, pyarrow.ExtensionArray):
        if isinstance(values, pyarrow.ExtensionArray):
            values = values.storage
        else:
            values = values.field(0) if isinstance(values, pyarrow.StructArray) else values.values
    return values


def _text_bytes(values: Any) -> int:
    if isinstance(values, pyarrow.DictionaryArray):
        lengths = pyarrow.compute.binary_length(values.dictionary).take(values.indices)
        return pyarrow.compute.sum(lengths).as_py() or 0
    return int(values.nbytes)
