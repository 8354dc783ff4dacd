"""Convert texts and their input columns to sequences of token ids.

A subword is a token of the encoder's tokenizer. A word is a token of `find_tokens`, which is a row of a
spans task's scores.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from baselines.core.tokens import find_tokens
from scorer.errors import InputError

type Columns = Sequence[Sequence[str]]  # the texts, and then each input column

WINDOW_OVERLAP = 0.25  # as a fraction of a window's subwords


@dataclass(frozen=True)
class EncodedTexts:
    """A sequence for each item or, for a spans task, for each window of an item's text.

    `pooling` is [words, subwords of all sequences]. Its product with the subwords' logits averages them.
    """

    sequences: Sequence[Tensor]
    pooling: sparse.csr_array | None = None

    def pool(self, logits: Tensor) -> NDArray[np.float64]:
        values = logits.double().numpy()
        return values if self.pooling is None else self.pooling @ values


def encode_items(tokenizer: Any, columns: Columns, max_length: int) -> EncodedTexts:
    """Truncate each item to `max_length` subwords, starting with its longer segment."""
    if not columns[0]:
        return EncodedTexts([])
    encoded = _tokenize(tokenizer, columns, truncation=True, max_length=max_length)
    return EncodedTexts([_to_tensor(tokenizer, ids) for ids in encoded["input_ids"]])


def encode_windows(tokenizer: Any, columns: Columns, max_length: int) -> EncodedTexts:
    """Cover each text with overlapping windows, each of which also has the start of the second segment."""
    if not tokenizer.is_fast:
        raise InputError("A spans task needs a model whose tokenizer gives offsets, such as e5-base.")
    encoded = _tokenize(tokenizer, columns, return_offsets_mapping=True, verbose=False)
    words = find_tokens(columns[0])
    word_bounds = np.searchsorted(words.item_indices, np.arange(len(columns[0]) + 1))
    sequences: list[Tensor] = []
    word_rows, subword_columns, column_count = [], [], 0
    for index, ids in enumerate(encoded["input_ids"]):
        rows = np.arange(word_bounds[index], word_bounds[index + 1])
        body = [position for position, segment in enumerate(encoded.sequence_ids(index)) if segment == 0]
        if not body:  # the tokenizer removed every character, so the first special token represents them
            sequences.append(_to_tensor(tokenizer, ids[:max_length]))
            word_rows.append(rows)
            subword_columns.append(np.full(len(rows), column_count))
            column_count += len(sequences[-1])
            continue
        prefix, suffix = ids[: body[0]], ids[body[-1] + 1 :]
        if len(suffix) > max_length // 2:
            suffix = suffix[: max_length // 2 - 1] + suffix[-1:]
        offsets = np.array(encoded["offset_mapping"][index])[body]
        pair_words, pair_subwords = _align_words(words.starts[rows], words.ends[rows], offsets)
        for start, end in _find_windows(len(body), max_length - len(prefix) - len(suffix)):
            is_inside = (start <= pair_subwords) & (pair_subwords < end)
            word_rows.append(rows[pair_words[is_inside]])
            subword_columns.append(pair_subwords[is_inside] - start + len(prefix) + column_count)
            sequences.append(_to_tensor(tokenizer, prefix + ids[body[0] + start : body[0] + end] + suffix))
            column_count += len(sequences[-1])
    row_indices, column_indices = np.concatenate(word_rows), np.concatenate(subword_columns)
    weights = 1 / np.bincount(row_indices)[row_indices]
    shape = (len(words), column_count)
    return EncodedTexts(sequences, sparse.csr_array((weights, (row_indices, column_indices)), shape))


def join_inputs(inputs: Columns) -> list[str]:
    """Return each item's second segment, or an empty list if there are no input columns."""
    return ["\n".join(cells) for cells in zip(*inputs, strict=True)]


def _tokenize(tokenizer: Any, columns: Columns, **settings: Any) -> Any:
    texts, *inputs = columns
    return tokenizer(
        list(texts),
        join_inputs(inputs) or None,
        split_special_tokens=True,  # treat a literal [SEP] or </s> as text
        return_attention_mask=False,
        return_token_type_ids=False,
        **settings,
    )


def _to_tensor(tokenizer: Any, ids: list[int]) -> Tensor:
    # A tokenizer that adds no special tokens returns no ids for an empty text.
    return torch.from_numpy(np.array(ids or [tokenizer.unk_token_id or 0], dtype=np.int64))


def _align_words(starts: NDArray, ends: NDArray, offsets: NDArray) -> tuple[NDArray, NDArray]:
    """Return the (word, subword) index pairs that overlap. A word without any gets the next subword."""
    first = np.searchsorted(offsets[:, 1], starts, "right").clip(max=len(offsets) - 1)
    counts = (np.searchsorted(offsets[:, 0], ends) - first).clip(min=1)
    word_indices = np.repeat(np.arange(len(starts)), counts)
    return word_indices, np.arange(counts.sum()) + (first - (np.cumsum(counts) - counts))[word_indices]


def _find_windows(length: int, size: int) -> list[tuple[int, int]]:
    stride = max(1, int(size * (1 - WINDOW_OVERLAP)))
    starts = [*range(0, length - size, stride), max(0, length - size)]
    return [(start, min(start + size, length)) for start in starts]
