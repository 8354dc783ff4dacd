"""A column whose cells stay in the file's UTF-8 bytes.

Creating a million strings takes longer than the rest of scoring, and ids and labels need none.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import overload

import numpy as np
from numpy.typing import NDArray

MAX_KEY_BYTES = 64
_BLOCK_SIZE = 2**14
_MIN_VECTORIZED_CELLS = 200


def split_into_blocks(size: int) -> list[slice]:
    """Return slices whose temporary arrays fit in the CPU cache."""
    return [slice(start, start + _BLOCK_SIZE) for start in range(0, size or 1, _BLOCK_SIZE)]


@dataclass(frozen=True, eq=False)
class PackedColumn(Sequence[str]):
    """Cell `i` is `data[starts[i]:ends[i]]`, without NUL or a line break."""

    data: bytes
    starts: NDArray[np.integer]
    ends: NDArray[np.integer]

    def __len__(self) -> int:
        return len(self.starts)

    def __iter__(self) -> Iterator[str]:
        return iter(self.cells)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[str]: ...
    def __getitem__(self, index: int | slice) -> str | Sequence[str]:
        if "cells" in self.__dict__:
            return self.cells[index]
        if not isinstance(index, slice):
            return self.data[self.starts.item(index) : self.ends.item(index)].decode("utf-8", "surrogatepass")
        column = PackedColumn(self.data, self.starts[index], self.ends[index])
        return column if len(column) > _MIN_VECTORIZED_CELLS else column.cells

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, list | PackedColumn):
            return NotImplemented
        if len(self) != len(other) or self[:20] != other[:20]:
            return False
        if isinstance(other, PackedColumn) and self.keys is not None and other.keys is not None:
            return np.array_equal(self.keys, other.keys)
        return self.cells == list(other)

    def __contains__(self, value: object) -> bool:
        return self.count(value) > 0

    def count(self, value: object) -> int:
        if not isinstance(value, str) or "\0" in value:
            return 0
        encoded = value.encode(errors="surrogatepass")
        starts = self.starts[self._lengths == len(encoded)]
        for offset, byte in enumerate(encoded):
            starts = starts[self._bytes[starts + offset] == byte]
        return len(starts)

    @cached_property
    def cells(self) -> list[str]:
        if len(self) <= _MIN_VECTORIZED_CELLS or self.keys is None:
            data, bounds = self.data, zip(self.starts.tolist(), self.ends.tolist(), strict=True)
            return [data[start:end].decode("utf-8", "surrogatepass") for start, end in bounds]
        cells: list[str] = []
        for block in split_into_blocks(len(self)):
            lines = self.keys[block].view(np.uint8).copy()
            lines[:, -1] = ord("\n")
            cells += lines.tobytes().translate(None, b"\0").decode(errors="surrogatepass").split("\n")[:-1]
        return cells

    @cached_property
    def max_bytes(self) -> int:
        return int(self._lengths.max(initial=0))

    @cached_property
    def keys(self) -> NDArray[np.uint64] | None:
        """A row of 64-bit words for each cell, with at least one NUL after it. None if a cell is too long."""
        if (width := self.max_bytes // 8 * 8 + 8) > MAX_KEY_BYTES:
            return None
        data = self.data.ljust(width)
        last_start = len(data) - width
        windows = np.ndarray(last_start + 1, f"V{width}", data, strides=1)
        masks = (np.tri(width, k=-1, dtype=np.uint8) * 255).view("<u8")
        keys = np.empty((len(self), width // 8), "<u8")
        for block in split_into_blocks(len(self)):
            starts = self.starts[block].astype(np.intp)
            cells = windows[np.minimum(starts, last_start)]
            for row in np.flatnonzero(starts > last_start):  # its window would pass the end of `data`
                cells[row] = data[starts[row] :].ljust(width)
            words = cells.view("<u8").reshape(-1, width // 8)
            np.bitwise_and(words, masks.take(self._lengths[block], axis=0), out=keys[block])
        return keys

    @cached_property
    def is_trimmed(self) -> bool:
        """True only if every cell starts and ends with a visible ASCII character."""
        for block in split_into_blocks(len(self)):
            edges = self._bytes.take(np.append(self.starts[block], self.ends[block] - 1), mode="clip").view(
                np.int8
            )
            if edges.min(initial=127) <= ord(" ") or not self._lengths[block].all():
                return False
        return True

    @cached_property
    def _bytes(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.data, np.uint8)

    @cached_property
    def _lengths(self) -> NDArray[np.integer]:
        return self.ends - self.starts


def get_keys(values: Sequence[str]) -> NDArray[np.uint64] | None:
    return values.keys if isinstance(values, PackedColumn) else None


def strip_cells(values: Sequence[str]) -> Sequence[str]:
    if isinstance(values, PackedColumn) and values.is_trimmed:
        return values
    return list(map(str.strip, values))


def has_characters(values: Sequence[str], characters: str) -> bool:
    """Return whether a cell contains any of `characters`."""
    if (keys := get_keys(values)) is None:
        return any(map("".join(values).__contains__, characters))
    blocks = (keys[block].tobytes() for block in split_into_blocks(len(keys)))
    return any(character.encode() in block for block in blocks for character in characters)


def factorize_keys(keys: NDArray[np.uint64]) -> tuple[list[int], NDArray[np.intp]] | None:
    """Return each distinct key's first row, and each row's index among them. None if hashes collide."""
    hashes = keys[:, 0] if keys.shape[1] == 1 else hash_keys(keys)
    first_rows, inverse = np.empty(0, np.intp), np.zeros(len(keys), np.intp)
    is_new = np.ones(len(keys), np.bool_)
    # Labels are few, so the first rows have nearly all of them, and only the others need sorting.
    for max_count in (_MIN_VECTORIZED_CELLS, None):
        if not len(rows := np.flatnonzero(is_new)[:max_count]):
            break
        first_rows = np.append(first_rows, np.sort(rows[np.unique(hashes[rows], return_index=True)[1]]))
        order = np.argsort(known := hashes[first_rows])
        for block in split_into_blocks(len(keys)) if max_count else [rows]:
            inverse[block] = order.take(np.searchsorted(known[order], hashes[block]), mode="clip")
            is_new[block] = (keys.take(first_rows[inverse[block]], axis=0) != keys[block]).any(axis=1)
    return None if is_new.any() else (first_rows.tolist(), inverse)


def hash_keys(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Hash each row of 64-bit words, independently of the platform and of the row's zero padding."""
    hashes = np.zeros(len(keys), np.uint64)
    for block in split_into_blocks(len(keys)):
        for word_index in range(keys.shape[1]):
            word = keys[block, word_index] * np.uint64(0x9E3779B97F4A7C15 + 2 * word_index)
            word ^= word >> np.uint64(29)
            word *= np.uint64(0xBF58476D1CE4E5B9)
            hashes[block] += word ^ (word >> np.uint64(32))
    return hashes
