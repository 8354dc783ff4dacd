"""Find the cells of regular delimited text with array operations."""

import numpy as np

from scorer.tables.dialect import Dialect
from scorer.tables.packed_column import PackedColumn

_CHUNK_BYTES = 2**18
_MAX_TRAILING_LINES = 1000  # with more blank lines, the general parser reads the file
_NEWLINE, _QUOTE = b'\n"'


def split_packed_columns(text: str, dialect: Dialect, has_quotes: bool) -> list[PackedColumn] | None:
    """Return None unless all lines have `dialect.width` cells, and quotes only enclose whole cells."""
    if "\0" in text or not dialect.separator.isascii():
        return None
    data = text.encode(errors="surrogatepass") or b"\n"
    size = len(data) - (len(tail := data[-_MAX_TRAILING_LINES:]) - len(tail.rstrip(b"\n")))
    array, width = np.frombuffer(data, np.uint8), dialect.width
    offset_type = np.int32 if len(data) < 2**30 else np.int64
    offsets, line_count = [np.array([-1])], 1
    for start in range(0, size, _CHUNK_BYTES):
        chunk = array[start : min(start + _CHUNK_BYTES, size)]
        is_newline = chunk == _NEWLINE
        line_count += int(np.count_nonzero(is_newline))
        offsets.append(
            (np.flatnonzero(is_newline | (chunk == ord(dialect.separator))) + start).astype(offset_type)
        )
    bounds: np.ndarray = np.concatenate([*offsets, [size]], dtype=offset_type)
    del offsets
    starts, ends = bounds[:-1] + 1, bounds[1:]
    if len(ends) != line_count * width or (array[ends[width - 1 : -1 : width]] != _NEWLINE).any():
        return None
    if has_quotes:
        is_quoted = (
            (array.take(starts, mode="clip") == _QUOTE) & (array[ends - 1] == _QUOTE) & (ends - starts > 1)
        )
        if 2 * np.count_nonzero(is_quoted) != data.count(_QUOTE):
            return None
        starts, ends = starts + is_quoted, ends - is_quoted
    return [PackedColumn(data, starts[index::width], ends[index::width]) for index in range(width)]
