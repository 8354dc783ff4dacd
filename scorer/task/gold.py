"""The gold labels of a split."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from scorer.errors import InputError
from scorer.tables.table import factorize
from scorer.task.items import Items
from scorer.task_types.metric import Targets
from scorer.task_types.single_label import get_label_indices, normalize_label
lazy from scorer.task.slices import build_slice_indices

PARTS = ("public", "private", "unscored")


def build_part_mask(parts: Sequence[str], part: str | None = None) -> NDArray[np.bool_]:
    """Return which of `parts` equal `part`. None selects public and private, without the unscored items."""
    names = np.asarray(parts, str)
    return names == part if part else names != "unscored"


@dataclass(frozen=True, eq=False)
class Gold:
    """`targets` has each item's target, in the form of `items.task_type`.

    `parts` has each item's part, if there are parts. `slices` has the cells of each slice column.
    """

    items: Items
    targets: Targets
    metric: str = "macro_f1"
    parts: Sequence[str] | None = None
    slices: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def label_indices(self) -> NDArray[np.intp]:
        return get_label_indices(self.targets)

    @cached_property
    def slice_indices(self) -> dict[str, NDArray[np.intp]]:
        return build_slice_indices(self.slices)

    def get_mask(self, part: str | None = None) -> NDArray[np.bool_]:
        if part not in (None, "public", "private"):
            raise InputError(f"`part` must be 'public' or 'private'; got {part!r}.")
        if self.parts is None and part is None:
            return np.ones(len(self.items), bool)
        if self.parts is None:
            raise InputError(f"This gold has no {part} part: it is not divided into public and private.")
        names, inverse = self._factorized_parts
        return build_part_mask(names, part)[inverse]

    def compute_fingerprint(self, part: str | None = None) -> str:
        """Hash the scored ids and their labels, independently of row order and file format.

        The hash can confirm a guess of the labels, so it must be kept as secret as they are.
        """
        mask = self.get_mask(part)
        task_type, targets = self.items.task_type, self.targets[mask]
        if task_type.has_label_targets and targets.ndim == 1:
            # Published signatures contain this form, so it cannot use `hash_targets`.
            labels = [normalize_label(label) for label in self.items.labels]
            used_labels = sorted(compress(labels, np.bincount(targets, minlength=len(labels))))
            ranks = np.searchsorted(np.array(used_labels, object), np.array(labels, object)).astype("<u8")
            prefix, target_hashes = json.dumps(used_labels), ranks[targets]
        else:
            prefix, target_hashes = task_type.name, task_type.hash_targets(targets)
        digest = hashlib.sha256(prefix.encode())
        item_hashes = self.items.index.normalized_hashes[mask] + target_hashes
        digest.update(np.sort(item_hashes).astype("<u8", copy=False).data)
        return digest.hexdigest()[:12]

    def allow_order_matching(self) -> Gold:
        """Return a copy that also accepts runs without ids."""
        return replace(self, items=replace(self.items, by_order=True))

    @cached_property
    def _factorized_parts(self) -> tuple[list[str], NDArray[np.intp]]:
        return factorize(self.parts or ())


@dataclass(frozen=True, eq=False)
class TrackGold:
    """The gold of each task of a track, by the task's name."""

    golds: Mapping[str, Gold]

    @property
    def items(self) -> dict[str, Items]:
        return {name: gold.items for name, gold in self.golds.items()}

    def compute_fingerprint(self, part: str | None = None) -> str:
        """Hash the fingerprints of the tasks, independently of their order."""
        fingerprints = sorted(gold.compute_fingerprint(part) for gold in self.golds.values())
        return hashlib.sha256("".join(fingerprints).encode()).hexdigest()[:12]

    def allow_order_matching(self) -> TrackGold:
        return TrackGold({name: gold.allow_order_matching() for name, gold in self.golds.items()})
