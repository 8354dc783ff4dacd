"""Batches of variable-length sequences, concatenated without padding."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


class Batch:
    """`values` has a row for each token of each text: its id, or its state after the frozen layers."""

    def __init__(self, texts: Sequence[Tensor], device: torch.device) -> None:
        self.device = device
        self.values = torch.cat(list(texts)).to(device, non_blocking=device.type == "cuda")
        self.lengths = np.array([len(text) for text in texts])
        self.width = int(self.lengths.max())
        self._starts = np.cumsum(self.lengths) - self.lengths
        self._text_indices = np.repeat(np.arange(len(texts)), self.lengths)
        self._positions = np.arange(len(self._text_indices)) - self._starts[self._text_indices]

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def positions(self) -> Tensor:
        return self._to_device(self._positions)

    @cached_property
    def first_token_indices(self) -> Tensor:
        return self._to_device(self._starts)

    @cached_property
    def token_mask(self) -> Tensor:
        """[texts, width]: False where the padded form has padding."""
        return self._to_device(np.arange(self.width) < self.lengths[:, None])

    @cached_property
    def _padded_slots(self) -> Tensor:
        return self._to_device(self._text_indices * self.width + self._positions)

    def find_segments(self, separator_id: int) -> Tensor:
        """Return 1 for each token that follows its text's first separator, and otherwise 0."""
        is_separator = (self.values == separator_id).long()
        earlier_counts = is_separator.cumsum(0) - is_separator
        first_indices = torch.arange(len(self.values), device=self.device) - self.positions
        return (earlier_counts > earlier_counts[first_indices]).long()

    def unpad(self, padded: Tensor) -> Tensor:
        """[texts, width, ...] to [tokens, ...]."""
        return padded.flatten(0, 1).index_select(0, self._padded_slots)

    def pad(self, rows: Tensor, fill_value: int = 0) -> Tensor:
        """[tokens, ...] to [texts, width, ...]."""
        return _scatter_rows(rows, self._padded_slots, len(self), self.width, fill_value)

    @cached_property
    def _packing(self) -> tuple[Tensor, Tensor]:
        """Pack texts into rows, first-fit decreasing. Return each token's slot and each slot's text index."""
        row_sizes: list[int] = []
        starts = np.empty(len(self), dtype=np.int64)
        for index in np.argsort(-self.lengths, kind="stable"):
            length = int(self.lengths[index])
            row = next(
                (row for row, size in enumerate(row_sizes) if size + length <= self.width), len(row_sizes)
            )
            if row == len(row_sizes):
                row_sizes.append(0)
            starts[index] = row * self.width + row_sizes[row]
            row_sizes[row] += length
        slots = starts[self._text_indices] + self._positions
        text_indices = np.full(len(row_sizes) * self.width, -1)
        text_indices[slots] = self._text_indices
        return self._to_device(slots), self._to_device(text_indices.reshape(-1, self.width))

    @cached_property
    def packed_attention_mask(self) -> Tensor:
        """[rows, width, width]: True where two slots of a packed row belong to the same text."""
        text_indices = self._packing[1]
        return text_indices[:, :, None] == text_indices[:, None, :]

    def pack_sequences(self, rows: Tensor) -> Tensor:
        """[tokens, size] to [rows, width, size]: the rectangle that attention needs, with little padding."""
        slots, text_indices = self._packing
        return _scatter_rows(rows, slots, len(text_indices), self.width, 0)

    def unpack_sequences(self, packed: Tensor) -> Tensor:
        return packed.flatten(0, 1).index_select(0, self._packing[0])

    def _to_device(self, array: NDArray) -> Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=self.device.type == "cuda")


def _scatter_rows(rows: Tensor, slots: Tensor, height: int, width: int, fill_value: int) -> Tensor:
    grid = rows.new_full((height * width, *rows.shape[1:]), fill_value)
    return grid.index_copy_(0, slots, rows).unflatten(0, (height, width))


def shuffle_into_batches(count: int, batch_size: int, seed: int, epoch: int) -> list[NDArray]:
    """Return random batches. Grouping by length would group by label wherever the two correlate."""
    order = np.random.default_rng([seed, epoch]).permutation(count)
    return np.array_split(order, -(-count // batch_size))


def iter_batches_by_length(texts: Sequence[Tensor], max_tokens: int) -> Iterator[list[int]]:
    """Yield index lists for prediction, longest texts first, so that an out-of-memory error comes early."""
    order = sorted(range(len(texts)), key=lambda index: -len(texts[index]))
    start = 0
    while start < len(order):
        size = max(1, max_tokens // len(texts[order[start]]))
        yield order[start : start + size]
        start += size
