"""What a Parquet file expands to, found without expanding it. One stored text may stand for any number of values."""

from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple

import pyarrow
import pyarrow.compute
from pyarrow.parquet import ColumnChunkMetaData, ColumnSchema, FileMetaData, ParquetFile

from whyword.data.tables.expansion import ExpansionBudget

READ_BUFFER_BYTES = 1 << 20

_MOST_ROWS_A_BATCH = 1024
_MOST_BYTES_A_BATCH = 64_000_000
_LISTS_A_BATCH = 1 << 16

_SHARED_PREFIXES = "DELTA_BYTE_ARRAY"
_REPEATING_ENCODINGS = {"PLAIN_DICTIONARY", "RLE_DICTIONARY", _SHARED_PREFIXES}


class _ColumnChunk(NamedTuple):
    """The values of one leaf of the schema in one row group."""

    row_group: int
    leaf: ColumnSchema
    metadata: ColumnChunkMetaData

    @property
    def can_repeat_texts(self) -> bool:
        holds_texts = self.leaf.physical_type == "BYTE_ARRAY"
        return holds_texts and not _REPEATING_ENCODINGS.isdisjoint(self.metadata.encodings)

    @property
    def reads_as_dictionary(self) -> bool:
        return _SHARED_PREFIXES not in self.metadata.encodings

    @property
    def is_in_a_list(self) -> bool:
        return bool(self.leaf.max_repetition_level > 0)

    def batches(self, parquet_file: ParquetFile, batch_size: int) -> Iterator[pyarrow.Array]:
        batches = parquet_file.iter_batches(
            batch_size, row_groups=[self.row_group], columns=[self.leaf.path], use_threads=False
        )
        for batch in batches:
            yield batch.column(0)


def safe_batch_size(parquet_file: ParquetFile, file: BinaryIO, names: Sequence[str]) -> int:
    """How many rows of the columns `names` to read at a time. A file past its `ExpansionBudget` raises `TooLarge`.

    `file` is the same file, opened once more.
    """
    chunks = list(_column_chunks(parquet_file.metadata, names))
    stored_bytes = sum(chunk.metadata.total_compressed_size for chunk in chunks)
    page_budget = ExpansionBudget(stored_bytes)
    text_budget = ExpansionBudget(stored_bytes)
    for chunk in chunks:
        page_budget.spend(size=chunk.metadata.total_uncompressed_size, values=chunk.metadata.num_values)
        fixed_length = max(chunk.leaf.length, 0)  # Even a null takes it.
        text_budget.spend(size=chunk.metadata.num_values * fixed_length)

    repeating_chunks = [chunk for chunk in chunks if chunk.can_repeat_texts]
    as_dictionaries = ParquetFile(
        file,
        metadata=parquet_file.metadata,
        read_dictionary=list({chunk.leaf.path for chunk in repeating_chunks}),
        buffer_size=READ_BUFFER_BYTES,
        pre_buffer=False,
    )
    batch_size = _MOST_ROWS_A_BATCH
    for chunk in repeating_chunks:
        rows_that_fit = _MOST_BYTES_A_BATCH // _longest_text(chunk, as_dictionaries)
        chunk_batch_size = min(max(rows_that_fit, 1), _MOST_ROWS_A_BATCH)
        batch_size = min(batch_size, chunk_batch_size)
        # One row's list may be too large to expand. For other texts, a dictionary would grow with every batch.
        if chunk.is_in_a_list and chunk.reads_as_dictionary:
            batches = chunk.batches(as_dictionaries, _LISTS_A_BATCH)
        else:
            batches = chunk.batches(parquet_file, chunk_batch_size)
        for values in batches:
            text_budget.spend(size=_text_bytes(_leaf_values(values)))
    return batch_size


def _column_chunks(metadata: FileMetaData, names: Sequence[str]) -> Iterator[_ColumnChunk]:
    prefixes = tuple(f"{name}." for name in names)  # A leaf within a column has a path such as words.list.element.
    for position in range(metadata.num_columns):
        leaf = metadata.schema.column(position)
        if f"{leaf.path}.".startswith(prefixes):
            for row_group in range(metadata.num_row_groups):
                yield _ColumnChunk(row_group, leaf, metadata.row_group(row_group).column(position))


def _longest_text(chunk: _ColumnChunk, as_dictionaries: ParquetFile) -> int:
    """An upper bound, of 1 or more, on the bytes of a text that the chunk repeats."""
    chunk_bytes = max(int(chunk.metadata.total_uncompressed_size), 1)
    if not chunk.reads_as_dictionary:
        return chunk_bytes
    first_row = next(chunk.batches(as_dictionaries, 1), None)  # It comes with the whole stored dictionary.
    if first_row is None:
        return chunk_bytes
    values = _leaf_values(first_row)
    if not isinstance(values, pyarrow.DictionaryArray):
        return chunk_bytes
    lengths = pyarrow.compute.binary_length(values.dictionary)
    return pyarrow.compute.max(lengths).as_py() or chunk_bytes


def _leaf_values(values: pyarrow.Array) -> pyarrow.Array:
    """The values themselves, out of the lists and structs around them."""
    while values.type.num_fields or isinstance(values, pyarrow.ExtensionArray):
        if isinstance(values, pyarrow.ExtensionArray):
            values = values.storage
        elif isinstance(values, pyarrow.StructArray):
            values = values.field(0)
        else:
            values = values.values
    return values


def _text_bytes(values: pyarrow.Array) -> int:
    """What the values take once each has its own copy of its text."""
    if isinstance(values, pyarrow.DictionaryArray):
        lengths = pyarrow.compute.binary_length(values.dictionary).take(values.indices)
        return pyarrow.compute.sum(lengths).as_py() or 0
    return int(values.nbytes)
