"""The model of ngram-svm: features of a text and its input columns, an estimator, and a calibration."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baselines.classical.model import BATCH_SIZE
from baselines.classical.storage import save_estimator
from baselines.core.calibration import Calibration


@dataclass
class ColumnModel:
    """`estimator.compute_margins` maps the output of `vectorizer.transform` to [rows, members, outputs]."""

    vectorizer: Any
    estimator: Any
    calibration: Calibration | None
    input_count: int

    def decision_scores(self, texts: Sequence[str], *inputs: Sequence[str]) -> NDArray:
        parts = []
        for start in range(0, len(texts), BATCH_SIZE):
            columns = [cells[start : start + BATCH_SIZE] for cells in (texts, *inputs)]
            margins = self.estimator.compute_margins(self.vectorizer.transform(columns))
            members = list(margins.swapaxes(0, 1))
            parts.append(
                self.calibration.apply(members, columns[0]) if self.calibration else margins.mean(axis=1)
            )
        return np.concatenate(parts)

    def save(self, directory: Path) -> None:
        save_estimator(self, directory)
