"""Class balancing. It is applied to each fit's own rows, so no held-out example is copied into training."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class ClassBalancer:
    """Rows from `len(label_indices)` on are augmented copies of `augmented_source_rows`, for oversampling."""

    label_indices: NDArray
    method: str
    seed: int
    augmented_source_rows: NDArray = field(default_factory=lambda: np.zeros(0, dtype=np.intp))

    def sample(self, rows: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Return the rows to fit on, with label indices and weights. A row sampled n times has weight n."""
        label_indices = np.append(self.label_indices, self.label_indices[self.augmented_source_rows])
        class_sizes = np.bincount(label_indices[rows])
        mean_size = class_sizes[class_sizes > 0].mean()
        if self.method == "none":
            return rows, label_indices[rows], np.ones(len(rows))
        if self.method == "weights":
            return rows, label_indices[rows], mean_size / class_sizes[label_indices[rows]]
        rng = np.random.default_rng(self.seed)
        target_size = class_sizes.max() if self.method == "oversample" else round(mean_size)
        augmented_rows = len(self.label_indices) + np.flatnonzero(np.isin(self.augmented_source_rows, rows))
        samples = []
        for label_index in np.flatnonzero(class_sizes):
            originals = rows[label_indices[rows] == label_index]
            augmented = augmented_rows[label_indices[augmented_rows] == label_index]
            samples.append(rng.permutation(originals)[:target_size])
            missing_count = max(target_size - len(originals), 0)
            samples.append(rng.choice(augmented if len(augmented) else originals, missing_count))
        sampled_rows, counts = np.unique(np.concatenate(samples), return_counts=True)
        return sampled_rows, label_indices[sampled_rows], counts.astype(float)
