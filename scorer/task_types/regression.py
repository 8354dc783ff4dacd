"""Regression: each item's target is a real number."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from scorer.errors import InputError, Problem
from scorer.messages import format_list
from scorer.tables import Table
from scorer.tables.column_roles import get_column_role
from scorer.tables.decoding import find_invalid_bytes
from scorer.task_types import correlation
from scorer.task_types.base import TargetColumns, TaskType
from scorer.task_types.metric import AdditiveMetric, WeightedMetric, divide_or_zero
from scorer.task_types.number_cells import is_numeric_column, normalize_number, parse_numbers
from scorer.task_types.target_hashing import hash_numbers

MAX_MAGNITUDE = 1e30  # the variance of squared errors stays finite
_STRATUM_COUNT = 5
_TARGET_NAME = re.compile(r"(gold[ _]?)?(score|label|target|rating|value)s?|gold|y(_true)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_NUMBER_FIX = "Write one finite number for each item, such as 0.75, without a unit or thousands separators."
_METRICS = (
    WeightedMetric(
        "spearman",
        "Spearman",
        bounds=(-1.0, 1.0),
        prepare=correlation.prepare_spearman,
        compute_influence=correlation.compute_spearman_influence,
    ),
    AdditiveMetric(
        "pearson",
        "Pearson",
        bounds=(-1.0, 1.0),
        compute=correlation.compute_pearson,
        compute_statistics=correlation.compute_pearson_statistics,
        cost=2,
    ),
    AdditiveMetric(
        "mae",
        "MAE",
        higher_is_better=False,
        bounds=(0.0, math.inf),
        compute=lambda totals: divide_or_zero(totals[1], totals[0]),
    ),
    AdditiveMetric(
        "rmse",
        "RMSE",
        higher_is_better=False,
        bounds=(0.0, math.inf),
        # A total from which other totals were subtracted can be slightly negative.
        compute=lambda totals: divide_or_zero(totals[2].clip(min=0), totals[0]) ** 0.5,
    ),
)


@dataclass(frozen=True)
class Regression(TaskType):
    """Targets are a vector of finite floats."""

    name = "regression"
    run_format = "a real number, such as `0.54`."
    item_error_description = "the absolute difference from the gold"
    has_numeric_targets = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.labels:
            raise InputError("--labels does not apply to a regression task, which has no classes.")

    @classmethod
    def select_gold_columns(cls, table: Table, candidates: Sequence[int]) -> list[int]:
        names = table.header or [""] * len(table.columns)
        eligible = [
            i for i in candidates if not table.header or get_column_role(names[i]) not in ("id", "index")
        ]
        numeric = [index for index in eligible if is_numeric_column(table.columns[index])]
        named = [index for index in eligible if _TARGET_NAME.fullmatch(names[index])]
        # A named column without numbers is selected too, so that `year` is never scored in its place.
        selected = [index for index in named if index in numeric] or named or numeric
        if not selected:
            raise InputError(
                "The gold has no column of numbers. Name it with --column, and check --task-type."
            )
        if len(selected) > 1:
            raise InputError(
                f"The gold's targets could be in {format_list(map(table.format_column_name, selected))}. "
                "Choose one with --column, or repeat it for a track."
            )
        return selected

    @classmethod
    def infer(cls, gold: TargetColumns, labels: Sequence[str] | None = None) -> Self:
        return cls(tuple(labels or ()))

    def is_target(self, cell: str) -> bool:
        return bool(normalize_number(cell))

    def parse(self, source: TargetColumns) -> tuple[NDArray[np.float64], list[Problem]]:
        values = parse_numbers(source.columns[0]) + 0.0  # -0.0 becomes 0.0
        rows = np.flatnonzero(~(np.abs(values) <= MAX_MAGNITUDE)).tolist()
        problems = _diagnose_numbers(source, rows) if rows else []
        values[rows] = 0
        return values, problems or _find_ambiguous_commas(source.table, source.columns[0])

    def format(self, targets: NDArray) -> list[str]:
        return list(map(repr, self.to_python(targets)))

    def pack_targets(self, targets: NDArray) -> bytes:
        return targets.astype("<f8").tobytes()

    def unpack_targets(self, content: bytes, item_count: int) -> NDArray[np.float64]:
        return np.frombuffer(content, "<f8").reshape(item_count)

    def to_python(self, targets: NDArray) -> list[float]:
        return (targets + 0.0).tolist()

    def make_sample_targets(self, item_count: int) -> NDArray[np.float64]:
        return np.full(item_count, 0.5)

    def hash_targets(self, targets: NDArray) -> NDArray[np.uint64]:
        return hash_numbers(targets)

    def are_equal(self, first: NDArray, second: NDArray) -> NDArray[np.bool_]:
        return first == second

    def get_strata(self, targets: NDArray) -> tuple[list[str], NDArray[np.bool_]]:
        """Equal targets share a quintile. The names contain no value, which could be a hidden one."""
        names = [f"quintile {number}" for number in range(1, _STRATUM_COUNT + 1)]
        if not len(targets):
            return names, np.zeros((0, _STRATUM_COUNT), bool)
        ranks = correlation.Ranking(targets).compute_centered_ranks(np.ones(len(targets)))
        strata = np.floor((ranks / len(targets) + 0.5) * _STRATUM_COUNT)
        return names, strata[:, None] == np.arange(_STRATUM_COUNT)

    def summarize(self, targets: NDArray) -> dict[str, float]:
        values = np.sort(targets) if len(targets) else np.zeros(1)  # sums must not depend on the row order
        return {
            "mean": float(values.mean()),
            "SD": float(values.std()),
            "min": float(values[0]),
            "max": float(values[-1]),
        }

    @property
    def metrics(self) -> Sequence[AdditiveMetric | WeightedMetric]:
        return _METRICS

    def compute_statistics(self, gold: NDArray, predictions: NDArray) -> NDArray[np.float64]:
        errors = self.compute_item_errors(gold, predictions)
        return np.array([np.ones(len(errors)), errors, errors**2]).T

    def compute_item_errors(self, gold: NDArray, predictions: NDArray) -> NDArray[np.float64]:
        return np.abs(predictions - gold)

    def get_numbers(self, targets: NDArray) -> NDArray[np.float64]:
        return targets

    def combine_runs(self, runs: Sequence[NDArray]) -> NDArray[np.float64]:
        return np.mean(runs, axis=0)


def _diagnose_numbers(source: TargetColumns, rows: Sequence[int]) -> list[Problem]:
    table, index, cells = source.table, source.indices[0], source.columns[0]
    if invalid_bytes := find_invalid_bytes(table, index, rows):
        return invalid_bytes
    empty_rows = [row for row in rows if not cells[row].strip()]
    large_rows = [row for row in rows if normalize_number(cells[row])]
    other_rows = sorted(set(rows).difference(empty_rows, large_rows))
    column = table.format_column_name(index)
    too_large = f"a number outside the limit of ±{MAX_MAGNITUDE:g} in {column}"
    not_finite = f"a value that is not one finite number in {column}"
    return [
        *table.report_rows("empty_labels", empty_rows, f"no number in {column}", _NUMBER_FIX),
        *table.report_rows("invalid_numbers", large_rows, too_large, "Rescale the numbers.", values=cells),
        *table.report_rows("invalid_numbers", other_rows, not_finite, _NUMBER_FIX, values=cells),
    ]


def _find_ambiguous_commas(table: Table, cells: Sequence[str]) -> list[Problem]:
    """Report commas that may separate thousands, as in `1,250`, or that occur beside decimal points."""
    if "," not in "".join(cells):
        return []
    rows = [row for row, cell in enumerate(cells) if "," in cell and ("(" not in cell and "[" not in cell)]
    if any("." in cell for cell in cells):
        description = "a comma in a number, although other rows have a decimal point"
    elif all(_THOUSANDS.fullmatch(normalize_number(cells[row])) for row in rows):
        description = "a comma that could be a decimal mark or a thousands separator"
    else:
        return []
    fix = "Write every number with a decimal point and without thousands separators."
    return table.report_rows("ambiguous_numbers", rows, description, fix, values=cells)
