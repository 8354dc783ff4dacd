"""Parquet files. Sizes are checked before pyarrow allocates them, since a few bytes can encode gigabytes."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from scorer.errors import InputError
from scorer.tables.archives import Unpacker
from scorer.tables.frames import format_cells
from scorer.tables.limits import MIB
from scorer.tables.parquet_pages import read_page_sizes
from scorer.tables.table import Table

_MAX_BATCH_BYTES = 32 * MIB
_BYTES_PER_VALUE = 8


def read_parquet(data: bytes, unpacker: Unpacker) -> Table:
    try:
        return _read_table(data, unpacker)
    except (
        pa.ArrowException,
        OSError,
        ValueError,
        LookupError,
        TypeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise InputError("The Parquet file is damaged or was cut short. Write it again.") from error


def _read_table(data: bytes, unpacker: Unpacker) -> Table:
    limits, metadata = unpacker.limits, pq.read_metadata(pa.BufferReader(data))
    limits.check(
        rows=metadata.num_rows, columns=metadata.num_columns, cells=metadata.num_rows * metadata.num_columns
    )
    leaves = [metadata.schema.column(index) for index in range(metadata.num_columns)]
    max_row_bytes = sum(_check_column_size(data, metadata, index, unpacker) for index in range(len(leaves)))
    # One row of a list can repeat a long string any number of times, so those stay dictionary-encoded.
    repeated = [leaf.path for leaf in leaves if leaf.max_repetition_level]
    file = pq.ParquetFile(
        pa.BufferReader(data), metadata=metadata, read_dictionary=repeated, pre_buffer=False
    )
    header = [name for name, _ in _flatten_structs(file.schema_arrow.empty_table())]
    columns: list[list[str]] = [[] for _ in header]
    for batch in file.iter_batches(
        max(1, min(_MAX_BATCH_BYTES // max(max_row_bytes, 1), 2**16)), use_threads=False
    ):
        for column, (_, values) in zip(
            columns, _flatten_structs(pa.Table.from_batches([batch])), strict=True
        ):
            array = values.combine_chunks()
            unpacker.add_unpacked_bytes(_count_bytes(array))
            column += format_cells(array.dictionary_decode() if pa.types.is_dictionary(array.type) else array)
            limits.check(rows=len(column))
    limits.check(field_characters=max((max(map(len, column), default=0) for column in columns), default=0))
    row_count = len(columns[0]) if columns else 0
    # pandas stores an index of consecutive integers as a range in the metadata, even if it holds the ids.
    for index in (file.schema_arrow.pandas_metadata or {}).get("index_columns", ())[:1]:
        if isinstance(index, dict) and index["name"]:
            numbers = range(index["start"], index["stop"], index["step"])
            if len(numbers) == row_count:
                header, columns = [str(index["name"]), *header], [list(map(str, numbers)), *columns]
    return Table(header, [*columns], range(1, row_count + 1), "row")


def _check_column_size(data: bytes, metadata: Any, index: int, unpacker: Unpacker) -> int:
    """Count a leaf column's decompressed pages against the limits. Return a bound on one value's size."""
    leaf = metadata.schema.column(index)
    value_bytes = max(leaf.length, _BYTES_PER_VALUE)
    max_page_bytes = 0
    for group in range(metadata.num_row_groups):
        chunk = metadata.row_group(group).column(index)
        start = chunk.data_page_offset
        if chunk.has_dictionary_page and 0 < chunk.dictionary_page_offset < start:
            start = chunk.dictionary_page_offset
        for page_bytes, value_count in read_page_sizes(data, start, start + chunk.total_compressed_size):
            unpacker.add_unpacked_bytes(max(page_bytes, value_count * value_bytes))
            max_page_bytes = max(max_page_bytes, page_bytes)
    return max_page_bytes if leaf.physical_type == "BYTE_ARRAY" else value_bytes


def _flatten_structs(table: pa.Table) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Yield the columns, with the fields of a struct named as in JSON: `prediction.label`."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return zip(table.column_names, table.columns, strict=True)


def _count_bytes(array: pa.Array) -> int:
    """Return the size of the strings in `array` once each use of a dictionary entry has its own copy."""
    if isinstance(array, pa.ExtensionArray):
        return _count_bytes(array.storage)
    if isinstance(array, pa.StructArray):
        return sum(map(_count_bytes, array.flatten()))
    if hasattr(array, "values"):
        return _count_bytes(array.values)
    if isinstance(array, pa.DictionaryArray):
        lengths = list(map(len, format_cells(array.dictionary)))
        return sum(lengths[index] for index in array.indices.to_pylist() if index is not None)
    return 0 if pa.types.is_primitive(array.type) else array.nbytes
