"""Parquet page headers. pyarrow allocates what these declare, whatever the file's footer says."""

from collections.abc import Iterator
from typing import Any

# Types of Thrift's compact protocol, and field ids of the PageHeader struct.
_TRUE, _FALSE, _INT16, _INT32, _INT64, _BINARY, _STRUCT = 1, 2, 4, 5, 6, 8, 12
_UNCOMPRESSED_SIZE, _COMPRESSED_SIZE, _VALUE_COUNT = 2, 3, 1


def read_page_sizes(data: bytes, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield the uncompressed size and value count of each page, or raise ValueError or LookupError."""
    while start < end:
        header, start = _read_struct(data, start)
        value_counts = [field.get(_VALUE_COUNT, 0) for field in header.values() if isinstance(field, dict)]
        if min(header[_UNCOMPRESSED_SIZE], header[_COMPRESSED_SIZE], *value_counts) < 0:
            raise ValueError("negative size in a page header")
        # The floor bounds the number of pages too.
        yield max(header[_UNCOMPRESSED_SIZE], 1024), sum(value_counts)
        start += header[_COMPRESSED_SIZE]


def _read_struct(data: bytes, offset: int) -> tuple[dict[int, Any], int]:
    """Return the integer and struct fields by id, and the offset after the struct."""
    fields: dict[int, Any] = {}
    field_id = 0
    while tag := data[offset]:
        delta, field_type = divmod(tag, 16)
        if not delta or field_id > 100:
            raise ValueError("unexpected field id in a page header")
        field_id, offset = field_id + delta, offset + 1
        if field_type == _STRUCT:
            fields[field_id], offset = _read_struct(data, offset)
        elif field_type in (_INT16, _INT32, _INT64):
            zigzag, offset = _read_varint(data, offset)
            fields[field_id] = (zigzag >> 1) ^ -(zigzag & 1)
        elif field_type == _BINARY:
            length, offset = _read_varint(data, offset)
            offset += length
        elif field_type not in (_TRUE, _FALSE):
            raise ValueError(f"unexpected Thrift type {field_type} in a page header")
    return fields, offset + 1


def _read_varint(data: bytes, offset: int) -> tuple[int, int]:
    value = 0
    for length, byte in enumerate(data[offset : offset + 10]):
        value |= (byte & 0x7F) << 7 * length
        if byte < 0x80:
            return value, offset + length + 1
    raise ValueError("unterminated integer in a page header")
