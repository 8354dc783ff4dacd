"""Seeded sampling for the Poisson bootstrap, and validation of its settings.

A resample gives each item a Poisson(1) weight, so a cell of m items gets a Poisson(m) count.
Conditioned on its size this is the classical bootstrap, and no metric depends on the size. Unlike
multinomial counts, Poisson counts are independent, so each is one lookup in a quantile table.
"""

import functools
import itertools
import math
from typing import TypedDict

import numpy as np
from numpy.typing import DTypeLike, NDArray

from scorer.errors import InputError

DEFAULT_RESAMPLES = 10_000
DEFAULT_LEVEL = 0.95
MIN_RESAMPLES = 100
MAX_RESAMPLES = 100_000
MAX_WEIGHT = 8  # the last entry in the quantile table of Poisson(1)
_TABLE_SIZE = 2**16
_WEIGHTS_PER_CHUNK = 2**16
_WEIGHTS_PER_WORD = 4  # 16 bits each, of the generator's 64


class ResamplingSettings(TypedDict, total=False):
    resamples: int
    seed: int
    level: float


def validate_resampling_settings(resamples: int, seed: int, level: float) -> None:
    if not MIN_RESAMPLES <= resamples <= MAX_RESAMPLES:
        raise InputError(
            f"`resamples` must be between {MIN_RESAMPLES} and {MAX_RESAMPLES:,}; got {resamples}."
        )
    if seed < 0:
        raise InputError(f"`seed` must be 0 or more; got {seed}.")
    if not 0.5 <= level < 1:
        raise InputError(f"`level` must be at least 0.5 and below 1, such as 0.95; got {level}.")
    if (1 - level) * (resamples + 1) <= 1:
        raise InputError(f"`resamples` is {resamples}, too few for a `level` of {level}. Increase it.")


class ItemSampler:
    """Samples per-item values from the bit generator's raw output, which is stable across NumPy versions."""

    def __init__(self, seed: int) -> None:
        self._seed, self._word_offset = seed, 0

    def draw_weights(self, size: int) -> NDArray[np.uint8]:
        first, start = divmod(self._word_offset * _WEIGHTS_PER_WORD, _WEIGHTS_PER_CHUNK)
        self._word_offset += -(-size // _WEIGHTS_PER_WORD)
        indices = range(first, first + -(-(start + size) // _WEIGHTS_PER_CHUNK))
        return np.concatenate([_draw_weight_chunk(self._seed, index) for index in indices])[start:][:size]

    def draw_swap_mask(self, size: int) -> NDArray[np.uint8]:
        uniform = self._draw_words(-(-size // _WEIGHTS_PER_WORD)).view(np.uint16)[:size]
        return (uniform & 1).astype(np.uint8)

    def draw_permutation(self, size: int) -> NDArray[np.intp]:
        # Sorting random keys whose low bits hold their index is faster than argsort, and has no ties.
        index_mask = np.uint64(2 ** size.bit_length() - 1)
        keys = self._draw_words(size) & ~index_mask | np.arange(size, dtype=np.uint64)
        return (np.sort(keys) & index_mask).astype(np.intp)

    def _draw_words(self, count: int) -> NDArray[np.uint64]:
        self._word_offset += count
        return _generate_words(self._seed, self._word_offset - count, count)


def _generate_words(seed: int, offset: int, count: int) -> NDArray[np.uint64]:
    return np.random.PCG64(seed).advance(offset).random_raw(count)


@functools.lru_cache(maxsize=256)  # 16 MiB: all intervals with one seed read the same 10 million weights
def _draw_weight_chunk(seed: int, index: int) -> NDArray[np.uint8]:
    word_count = _WEIGHTS_PER_CHUNK // _WEIGHTS_PER_WORD
    uniform = _generate_words(seed, index * word_count, word_count).view(np.uint16)
    return _compute_weight_table().take(uniform, mode="wrap")


@functools.cache
def _compute_weight_table() -> NDArray[np.uint8]:
    return _compute_poisson_quantiles(1, np.uint8)


class CellSampler:
    """Samples the counts of confusion-matrix cells.

    Each cell reads one shuffled quantile table from its own random offset. Cells are thus independent
    within a resample, and the hundreds of one-item cells of a many-class matrix need no extra sampling.
    """

    def __init__(self, seed: int) -> None:
        self._indices = _shuffle_table_indices(seed)
        self._offsets = itertools.cycle(self._indices)

    def draw_counts(
        self, item_count: int, cell_count: int, resamples: int, dtype: DTypeLike = np.float32
    ) -> list[NDArray]:
        """Sample `cell_count` cells of `item_count` items each. `resamples` must be at most 65,536."""
        table = _compute_poisson_quantiles(item_count, dtype)
        windows = [slice(start, start + resamples) for start in itertools.islice(self._offsets, cell_count)]
        if cell_count * resamples <= _TABLE_SIZE:
            return [table.take(self._indices[window], mode="wrap") for window in windows]
        shuffled = table.take(self._indices[: _TABLE_SIZE + resamples], mode="wrap")
        return [shuffled[window] for window in windows]


@functools.lru_cache(maxsize=1)  # all runs of a comparison share one seed
def _shuffle_table_indices(seed: int) -> NDArray[np.intp]:
    """Return a permutation of the table's indices, repeated so that a window can wrap around."""
    return np.tile(ItemSampler(seed).draw_permutation(_TABLE_SIZE), 2)


def _compute_poisson_quantiles(mean: int, dtype: DTypeLike) -> NDArray:
    counts, repeats = _compute_poisson_masses(mean)
    return counts.astype(dtype).repeat(repeats)


@functools.lru_cache(maxsize=2048)  # the runs of a comparison have many equal cells
def _compute_poisson_masses(mean: int) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
    """Return the likely counts, and how many entries of the quantile table each has."""
    radius = 6 * math.isqrt(mean) + 10
    counts = np.arange(max(mean - radius, 0), mean + radius)
    log_mass = np.cumsum(np.log(mean / np.maximum(counts, 1)))
    cumulative = np.cumsum(np.exp(log_mass - log_mass.max()))
    edges = np.rint(cumulative * (_TABLE_SIZE / cumulative[-1])).astype(np.intp)
    return counts.astype(np.float32), np.diff(edges, prepend=0)
