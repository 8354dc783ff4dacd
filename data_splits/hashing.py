"""Hash-based seeded orderings, which are stable across versions of Python and numpy."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
# A stratum index for each row, or a boolean matrix of shape (rows, strata) if a row can be in several.
Strata = NDArray[Any]


def hash_texts(texts: Iterable[str]) -> Hashes:
    digests = [blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest() for text in texts]
    return np.frombuffer(b"".join(digests), "<u8").astype(np.uint64)


def derive_key(*components: object) -> np.uint64:
    """Hash `components` into a key that reveals nothing about keys derived for other purposes."""
    return hash_texts(["\0".join(map(str, components))])[0]


def mix_bits(values: Hashes) -> Hashes:
    """Apply SplitMix64's finalizer: a bijection in which every input bit affects every output bit."""
    values = values ^ (values >> np.uint64(30))
    values *= np.uint64(0xBF58476D1CE4E5B9)
    values ^= values >> np.uint64(27)
    values *= np.uint64(0x94D049BB133111EB)
    values ^= values >> np.uint64(31)
    return values


def compute_sort_keys(hashes: Hashes, key: np.uint64) -> Hashes:
    """Return a pseudorandom sort key for each row. Rows with equal `hashes` get different keys."""
    tie_break = mix_bits(np.arange(len(hashes), dtype=np.uint64) ^ key)
    order = np.lexsort((tie_break, hashes))
    copy_number = np.empty(len(hashes), np.uint64)
    copy_number[order] = rank_in_runs(hashes[order])
    return mix_bits(mix_bits(hashes ^ key) + copy_number)


def rank_in_runs(values: NDArray[np.generic]) -> Indices:
    """Return each value's offset in its run of equal values: 7 7 9 9 9 gives 0 1 0 1 2."""
    positions = np.arange(len(values))
    starts = np.ones(len(values), bool)
    starts[1:] = values[1:] != values[:-1]
    return positions - np.maximum.accumulate(positions * starts)
