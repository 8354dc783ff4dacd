"""Vectorized hashes of numeric targets. Fingerprints store them, so the values must never change."""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from scorer.tables.normalization import normalize_text


def hash_numbers(values: NDArray, salt: int | NDArray[np.uint64] = 0) -> NDArray[np.uint64]:
    """Apply the SplitMix64 finalizer to the bits of each value. Adding 0.0 makes -0.0 equal to 0.0."""
    bits = (np.asarray(values, np.float64) + 0.0).view(np.uint64) ^ salt
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return bits ^ (bits >> 31)


def hash_class_values(values: NDArray, labels: Sequence[str]) -> NDArray[np.uint64]:
    """Hash each row of an (items, classes) matrix, independently of the class order and of unused classes."""
    hashes = np.zeros(len(values), np.uint64)
    for label, column in zip(labels, values.T, strict=True):
        digest = hashlib.blake2b(normalize_text(label).encode(), digest_size=8).digest()
        rows = np.flatnonzero(column)
        hashes[rows] += hash_numbers(column[rows], int.from_bytes(digest))
    return hashes
