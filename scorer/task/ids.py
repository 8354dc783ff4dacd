"""Look up item ids, and detect ids that a spreadsheet or data frame has altered."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from scorer.tables.normalization import SHORT_EXPONENT, normalize_id
from scorer.tables.packed_column import MAX_KEY_BYTES, get_keys, has_characters, hash_keys, split_into_blocks

_EXPONENT = re.compile(r"\d([.,]\d+)?[eE]\+\d{2}|\d[.,]\d+[eE]\d{2}|\d{16,}\.0+")


def is_rounded(value: str) -> bool:
    """Return whether `value` is a long integer that was converted to a float, such as `1.13E+18`."""
    return bool(_EXPONENT.fullmatch(value.strip())) and not SHORT_EXPONENT.fullmatch(value.strip())


def is_counter(values: Sequence[str]) -> bool:
    """Return whether `values` are 0, 1, 2... or 1, 2, 3... in this order."""
    return bool(values) and normalize_id(values[0]) in ("0", "1") and _is_consecutive(values, in_order=True)


def are_row_numbers(values: Sequence[str]) -> bool:
    """Return whether `values` are 0, 1, 2... or 1, 2, 3... in any order."""
    return bool(values) and _is_consecutive(values, in_order=False)


def _is_consecutive(values: Sequence[str], in_order: bool) -> bool:
    if len(set(first_values := values[:20])) < len(first_values):  # such as a 0/1 column
        return False
    try:
        if not all(0 <= float(value) <= len(values) for value in values[:20]):
            return False
        numbers = np.fromiter(map(float, values), float, len(values))
    except ValueError:
        return False
    minimum = normalize_id(values[int(numbers.argmin())])
    if minimum not in ("0", "1"):
        return False
    return np.array_equal(numbers if in_order else np.sort(numbers), np.arange(len(values)) + int(minimum))


def _sort_hashes(hashes: NDArray[np.uint64], index_bits: int) -> NDArray[np.uint64]:
    """Sort `hashes`, with each one's index in its low bits. This is faster than `argsort`."""
    entries = np.arange(len(hashes), dtype=np.uint64)
    for block in split_into_blocks(len(hashes)):
        entries[block] |= hashes[block] >> index_bits << index_bits
    entries.sort()
    return entries


def _encode_key(value: str) -> bytes:
    key = value.encode(errors="surrogatepass")
    return key if len(key) < MAX_KEY_BYTES else hashlib.sha256(key).digest()


def _encode_keys(values: Sequence[str]) -> NDArray[np.uint64]:
    """Return keys in the form of `PackedColumn.keys`. A long value's key is its digest."""
    max_length = max(map(len, values), default=0)
    if max_length < MAX_KEY_BYTES:
        with suppress(UnicodeEncodeError):
            return (
                np.array(values, f"S{max_length // 8 * 8 + 8}").view("<u8").reshape(-1, max_length // 8 + 1)
            )
    return np.array(list(map(_encode_key, values)), f"S{MAX_KEY_BYTES}").view("<u8").reshape(-1, 8)


class IdIndex:
    """A lookup table from id to item index, stored as fixed-width keys and their sorted hashes.

    For a million ids it takes a third of the time of a dict, which has poor cache locality.
    """

    def __init__(self, ids: Sequence[str]) -> None:
        self.ids = ids
        if (keys := get_keys(ids)) is None:
            keys = _encode_keys(ids)
        self._keys = keys
        self._hashes = hash_keys(keys)
        self._index_bits = len(ids).bit_length()
        self._entries = _sort_hashes(self._hashes, self._index_bits)

    def find_indices(self, values: Sequence[str]) -> NDArray[np.intp]:
        """Return the index in `ids` of each of `values`, or -1 if it is absent."""
        keys = get_keys(values)
        if values == self.ids if keys is None else self._has_keys(keys):
            return np.arange(len(values))
        indices = self._find_by_hash(values)
        rows = np.flatnonzero(indices < 0)
        if len(rows):
            normalized = [normalize_id(values[row]) for row in rows.tolist()]
            indices[rows] = self._find_by_hash(normalized)
            if fallback := self._fallback_indices:
                for row, value in zip(rows.tolist(), normalized, strict=True):
                    if indices[row] < 0:
                        indices[row] = fallback.get(values[row], fallback.get(value, -1))
        return indices

    def find_duplicates(self) -> list[tuple[int, int]]:
        """Return (index of the first occurrence, index of the duplicate) for each duplicate id."""
        first_indices: dict[str, int] = {}
        pairs = ((first_indices.setdefault(self.ids[i], i), i) for i in self._colliding_indices)
        return [(earlier, later) for earlier, later in pairs if earlier != later]

    @cached_property
    def normalized_hashes(self) -> NDArray[np.uint64]:
        """A hash of each id that is the same for `17` and `17.0`."""
        return (
            self._hashes
            if self._is_normalized
            else hash_keys(_encode_keys(list(map(normalize_id, self.ids))))
        )

    @cached_property
    def are_row_numbers(self) -> bool:
        return are_row_numbers(self.ids)

    def _has_keys(self, keys: NDArray[np.uint64]) -> bool:
        return np.array_equal(keys[:20], self._keys[:20]) and np.array_equal(keys, self._keys)

    def _find_by_hash(self, values: Sequence[str]) -> NDArray[np.intp]:
        indices = np.full(len(values), -1, np.intp)
        if not len(self.ids):
            return indices
        if (keys := get_keys(values)) is None:
            keys = _encode_keys(values)
        # Keys end in padding, so a longer value that is truncated to this width matches no key.
        extra_words = self._keys.shape[1] - keys.shape[1]
        keys = np.pad(keys, ((0, 0), (0, extra_words))) if extra_words > 0 else keys[:, : self._keys.shape[1]]
        index_mask, row_bits = (1 << self._index_bits) - 1, len(values).bit_length()
        hashes = hash_keys(keys)
        queries = _sort_hashes(hashes, row_bits)
        for block in split_into_blocks(len(values)):
            rows = (queries[block] & ((1 << row_bits) - 1)).view(np.int64)
            ranks = np.searchsorted(self._entries, hashes[rows] >> self._index_bits << self._index_bits)
            indices[rows] = self._entries.take(ranks, mode="clip") & index_mask
        for block in split_into_blocks(len(values)):
            # Hashes can collide, so compare the keys.
            mismatches = self._keys.take(indices[block], axis=0) != keys[block]
            if mismatches.any():
                indices[block][mismatches.any(axis=1)] = -1
        return indices

    @cached_property
    def _colliding_indices(self) -> list[int]:
        collisions = np.flatnonzero(self._entries[1:] ^ self._entries[:-1] < 1 << self._index_bits)
        entries = self._entries[np.append(collisions, collisions + 1)]
        return sorted(set((entries & (1 << self._index_bits) - 1).tolist()))

    @cached_property
    def _is_normalized(self) -> bool:
        """Whether `normalize_id` cannot change any id."""
        is_ascii = self._keys.nbytes < len(self.ids) * MAX_KEY_BYTES and self._keys.view(np.int8).min() >= 0
        return bool(is_ascii) and not has_characters(self.ids, ".+\"' \t")

    @cached_property
    def _fallback_indices(self) -> dict[str, int]:
        """The indices of ids that `_find_by_hash` can miss: hash collisions and unnormalized ids."""
        indices = {self.ids[index]: index for index in self._colliding_indices}
        if not self._is_normalized:
            for index, item in enumerate(self.ids):
                if (normalized := normalize_id(item)) != item:
                    indices[normalized] = -1 if normalized in indices else index
        return indices
