"""Assign each source row to train, dev or test."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from data_splits.duplicates.index import DuplicateIndex
from data_splits.duplicates.minhash import find_components
from data_splits.following import UNKNOWN, TextLocations
from data_splits.hashing import Indices
from data_splits.options import DEV, SPLITS, TEST, TRAIN, MakeOptions
from data_splits.sources.rows import SourceRows
from data_splits.splitting.blinding import compute_secret_sort_keys
from data_splits.splitting.stratification import assign_stratified_splits
from scorer.errors import InputError
from scorer.messages import format_count
from scorer.tables.table import factorize

_KEEP_OVERLAP_HINT = "--keep-overlap keeps them."


@dataclass(frozen=True)
class SplitAssigner:
    """Updates `rows` in place.

    `duplicates` tells which rows are copies. `text_clusters` disregards inputs and attachments, so that the
    items of one text also share a split.
    """

    rows: SourceRows
    duplicates: DuplicateIndex
    text_clusters: Indices
    options: MakeOptions
    seed: int

    def draw_splits(self) -> None:
        """Draw the splits that are not published from the training rows."""
        shares = self._get_shares({DEV, TEST} - self.rows.published_splits)
        self._drop_overlap()
        pool = self.rows.get_indices(TRAIN)
        if not self._assign_pool(pool, shares):
            self._drop_overlap()
        for split, share in list(shares.items())[1:]:
            self._check_size(split, share * len(pool))

    def follow_locations(self, locations: TextLocations, hidden_splits: Collection[int]) -> None:
        """Give each training row its split in other tasks, so that no task trains on another's test set."""
        rows, names = self.rows, locations.task_names
        if (locations.splits == UNKNOWN).all():
            raise InputError(f"No text of the source file is in {names}, so its splits cannot be followed.")
        pool = rows.get_indices(TRAIN)
        targets = locations.splits[pool]
        free_splits = {DEV, TEST} - rows.published_splits
        rows.splits[pool] = np.where(np.isin(targets, list(free_splits)), targets, TRAIN)
        rows.notes.append(f"Followed the splits of {names}.")
        if len(unknown := pool[targets == UNKNOWN]):
            # A few extra rows must not become a split of their own.
            if len(unknown) <= len(pool) / 2:
                free_splits &= set(np.unique(targets).tolist())
            rows.notes.append(f"Drew the splits of {format_count(len(unknown), 'row')} not found in {names}.")
            self._assign_pool(unknown, self._get_shares(free_splits))
        is_hidden = np.isin(rows.splits, list(hidden_splits))
        if not self.options.keep_overlap:
            reason = f"the text is held out in {names}"
            rows.drop(locations.is_held_out & ~is_hidden, reason, _KEEP_OVERLAP_HINT)
        self._drop_overlap()
        if exposed_count := int((locations.is_labelled & np.isin(rows.splits, list(hidden_splits))).sum()):
            rows.notes.append(
                f"The labelled data of {names} has copies of {format_count(exposed_count, 'held-out text')} "
                "of this task. Audit the tasks together."
            )

    def _get_shares(self, splits: Collection[int]) -> dict[int, float]:
        # Test precedes dev, so that the second row of a tiny class goes to test.
        shares = {TEST: self.options.test_share, DEV: self.options.dev_share}
        shares = {split: share for split, share in shares.items() if share and split in splits}
        if sum(shares.values()) >= 1:
            raise InputError("The dev and test shares leave nothing to train on. Lower them.")
        return {TRAIN: 1 - sum(shares.values())} | shares

    def _assign_pool(self, pool: Indices, shares: dict[int, float]) -> bool:
        """Assign the rows of `pool` to splits, and return whether every cluster stayed in one split."""
        units, keeps_clusters = self._group_rows(pool, shares[TRAIN])
        classes = self.rows.encode_classes(pool)
        sort_keys = compute_secret_sort_keys(self.duplicates.hashes[pool], classes, "split", self.seed)
        indices = assign_stratified_splits(
            units, classes, sort_keys, list(shares.values()), first_is_train=True
        )
        self.rows.splits[pool] = np.array(list(shares))[indices]
        return keeps_clusters

    def _drop_overlap(self) -> None:
        """Drop the training copies of held-out rows, unless `keep_overlap` is set."""
        if self.options.keep_overlap:
            return
        rows = self.rows
        levels = {"the text": self.duplicates.exact_codes, "a near-duplicate": self.duplicates.clusters}
        for split in (TEST, DEV):
            is_earlier, held_out = rows.splits < split, rows.get_indices(split)
            matches = {name: np.isin(codes, codes[held_out]) for name, codes in levels.items()}
            if rows.groups:
                groups = {rows.groups[row] for row in held_out.tolist()} - {""}
                matches["the group"] = np.array([group in groups for group in rows.groups])
            for name, is_match in matches.items():
                rows.drop(is_earlier & is_match, f"{name} is also in {SPLITS[split]}", _KEEP_OVERLAP_HINT)
        rows.require_training_rows("Nothing is left to train on.")

    def _group_rows(self, pool: Indices, train_share: float) -> tuple[Indices, bool]:
        """Return the indivisible unit of each row, and whether the units keep every cluster together."""
        rows, clusters = self.rows, self.text_clusters[pool]
        sizes = np.bincount(clusters)
        if len(copies := sizes[sizes > 1]):
            rows.notes.append(
                f"Kept duplicates and near-duplicates in one split: {format_count(int(copies.sum()), 'row')} "
                f"in {format_count(len(copies), 'cluster')}, the largest of {sizes.max():,}."
            )
        if rows.groups is None:
            return clusters, True
        members = zip(pool.tolist(), clusters.tolist(), strict=True)
        # Groups are stripped, so a leading space marks a row that has none.
        names, groups = factorize([rows.groups[row] or f" {cluster}" for row, cluster in members])
        edges = np.column_stack([groups, clusters + len(names)])
        units = find_components(edges, len(names) + len(sizes))[groups]
        if np.bincount(units).max() <= max(train_share * len(pool), int(np.bincount(groups).max())):
            return units, True
        rows.notes[-1] = "Duplicate texts connect most groups, so the rows were split by group alone."
        return groups, False

    def _check_size(self, split: int, expected_size: float) -> None:
        size = len(self.rows.get_indices(split))
        if not size and split == TEST:
            raise InputError(
                "No row is left for the test set: there are too few rows, groups or distinct texts, since "
                "every label needs a row in train and copies stay together. Add rows, use smaller groups, or "
                "raise --similarity to 1 if the texts are similar but not copies."
            )
        if not size or abs(size - expected_size) > max(5, 0.2 * expected_size):
            self.rows.notes.append(
                f"The {SPLITS[split]} split has {format_count(size, 'row')} instead of {expected_size:,.0f}: "
                "groups and duplicate clusters are not divided, and small classes are spread over the splits."
            )
