"""Cross-validation folds and few-shot subsets of a labelled split.

for train, held_out in make_folds(task.split("train"), 5): ...
smallest, larger = sample_few_shot_subsets(task.split("train"), [100, 200])
"""

from collections.abc import Iterable, Sequence

import numpy as np

from data_splits.duplicates.index import DuplicateIndex, find_text_duplicates
from data_splits.hashing import (
    Hashes,
    Indices,
    Strata,
    compute_sort_keys,
    derive_key,
    hash_texts,
    rank_in_runs,
)
from data_splits.splitting.strata import compute_strata, get_rarest_strata
from data_splits.splitting.stratification import assign_stratified_splits
from scorer.errors import InputError
from scorer.tables.table import factorize
from scorer.task import Split


def assign_folds(split: Split, k: int, seed: int = 0) -> Indices:
    """Return each row's fold, from 0 to k - 1. Folds are stratified, and copies share a fold."""
    if not 2 <= k <= len(split):
        raise InputError(f"The number of folds must be from 2 to the number of rows ({len(split)}); got {k}.")
    clusters, sort_keys = find_split_duplicates(split).clusters, _compute_text_sort_keys(split, "folds", seed)
    fold_indices = assign_stratified_splits(clusters, encode_strata(split), sort_keys, [1 / k] * k)
    if len(np.unique(fold_indices)) < k:
        raise InputError(f"Too few of the texts differ from each other to fill {k} folds. Ask for fewer.")
    return fold_indices


def make_folds(split: Split, k: int, seed: int = 0) -> list[tuple[Split, Split]]:
    """Return the training rows and the held-out rows of each fold."""
    fold_indices = assign_folds(split, k, seed)
    row_pairs = [(np.flatnonzero(fold_indices != i), np.flatnonzero(fold_indices == i)) for i in range(k)]
    return [(select_items(split, train), select_items(split, held_out)) for train, held_out in row_pairs]


def sample_few_shot_subsets(split: Split, sizes: Sequence[int], seed: int = 0) -> list[Split]:
    """Return nested, stratified subsets of `sizes` rows, each with every class if its size allows."""
    for size in sizes:
        if not 0 < size <= len(split):
            raise InputError(f"A subset must have from 1 to {len(split)} rows; got {size}.")
    classes = get_rarest_strata(encode_strata(split))
    by_class = np.lexsort((_compute_text_sort_keys(split, "few-shot", seed), classes))
    ranks = rank_in_runs(classes[by_class])
    # Spread each class evenly along one order, of which every subset is a prefix.
    positions = np.where(ranks == 0, 0, (ranks + 0.5) / np.bincount(classes)[classes[by_class]])
    order = by_class[np.argsort(positions, kind="stable")]
    return [select_items(split, np.sort(order[:size])) for size in sizes]


def select_items(split: Split, rows: Indices) -> Split:
    indices = rows.tolist()
    return Split(
        [split.ids[row] for row in indices],
        [split.texts[row] for row in indices],
        split.labels and [split.labels[row] for row in indices],
        split.parts and [split.parts[row] for row in indices],
        {name: [cells[row] for row in indices] for name, cells in split.columns.items()},
        split.task_type,
    )


def concatenate_splits(splits: Iterable[Split]) -> Split:
    """Concatenate labelled splits, such as train and dev. Parts are omitted."""
    splits = list(splits)
    names = dict.fromkeys(name for split in splits for name in split.columns)
    columns = {
        name: [cell for split in splits for cell in split.columns.get(name, [""] * len(split))]
        for name in names
    }
    return Split(
        [item for split in splits for item in split.ids],
        [text for split in splits for text in split.texts],
        [label for split in splits for label in split.labels or ()],
        columns=columns,
        task_type=splits[0].task_type if splits else None,
    )


def encode_strata(split: Split) -> Strata:
    """Without `split.task_type`, each distinct label is a stratum."""
    if split.labels is None:
        raise InputError("Folds and few-shot subsets need a split with labels.")
    if split.task_type and not split.task_type.has_label_targets:
        return compute_strata(split.task_type, split.labels, split.texts)[1]
    names, codes = factorize(split.labels)
    return np.argsort(np.argsort(np.array(names, object)))[codes]


def find_split_duplicates(split: Split) -> DuplicateIndex:
    """Items without a text, such as images, are told apart by their other columns."""
    return find_text_duplicates(split.texts, list(map("".join, zip(*split.columns.values(), strict=True))))


def _compute_text_sort_keys(split: Split, purpose: str, seed: int) -> Hashes:
    return compute_sort_keys(hash_texts(split.texts), derive_key(purpose, seed))
