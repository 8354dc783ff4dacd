"""The interface between a task type and the rest of Podium.

Only a task type knows what a target value is. To add one, subclass `TaskType` in one module and add a
line to `registry.py`. Readers, statistics, reports and `data_splits` call only the methods below.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from scorer.errors import InputError, Problem, reject_if_problems
from scorer.tables import Table
from scorer.tables.normalization import normalize_text
from scorer.tables.table import factorize
from scorer.task_types.metric import AdditiveMetric, ClassScores, Targets, WeightedMetric
lazy from scorer.task_types.plugins import list_plugin_names, load_plugin

UNKNOWN = -1

# The first character's offset, the offset after the last character, and the class or "".
type Highlight = tuple[int, int, str]


@dataclass(frozen=True)
class TargetColumns:
    """The columns of `table` that hold one target per row.

    `texts` has each row's item text: None for a row that matches no item, or for a task without texts.
    `is_gold` is False for a run: its error messages must not
    depend on gold targets. `has_inferred_labels` is whether the classes came from a gold file's
    values, so that `--labels` can add one.
    """

    table: Table
    indices: Sequence[int]
    texts: Sequence[str | None] | None = None
    is_gold: bool = False
    has_inferred_labels: bool = False

    @property
    def columns(self) -> list[Sequence[str]]:
        return [self.table.columns[index] for index in self.indices]

    @cached_property
    def factorized(self) -> tuple[list[str], NDArray[np.intp]]:
        """The distinct cells of the first column and each row's index among them, for `infer` and `parse`."""
        return factorize(self.columns[0])


@dataclass(frozen=True)
class TaskType(ABC):
    """A task type with one task's settings. It holds no item's target, so participants may see it.

    `labels` are the classes, empty if there are none. `aliases` maps other spellings to labels, and
    `positive` lists the classes of `--positive`. `__post_init__` rejects settings that do not apply.
    """

    name: ClassVar[str]  # the value of --task-type
    run_format: ClassVar[str]  # Markdown that completes "The label of each item is ..."
    # Whether repeated --column options are the classes of one task. Otherwise they make a track.
    has_class_columns: ClassVar[bool] = False
    # Whether a column called `score` or `probability` can be the prediction.
    has_numeric_targets: ClassVar[bool] = False
    # Whether targets refer to positions in the text, which must then never be edited.
    has_text_offsets: ClassVar[bool] = False
    # Whether a corpus cell is one class name, so that --map and the spelling checks apply to whole cells.
    has_label_targets: ClassVar[bool] = False
    # Whether an empty cell in a corpus is the empty set rather than a missing target.
    has_empty_target: ClassVar[bool] = False
    # Completes "An item's error is ...", which explains `compute_item_errors` in the error analysis.
    item_error_description: ClassVar[str] = "0 if its prediction is correct, and otherwise 1"

    labels: tuple[str, ...] = ()
    aliases: Mapping[str, str] = field(default_factory=dict, hash=False)
    positive: tuple[str, ...] = ()
    # False if `infer` only sorted the labels, although a list of values or a metric could use their order.
    has_class_order: bool = field(default=True, compare=False)

    def __post_init__(self) -> None:
        if self.positive:
            raise InputError(f"--positive does not apply to a {self.name} task.")

    # Reading and writing

    @classmethod
    def has_list_targets(cls) -> bool:
        """Return whether a Python list or dict can be one target, rather than a row of a table."""
        return cls.has_class_columns or cls.has_text_offsets

    @classmethod
    def select_gold_columns(cls, table: Table, candidates: Sequence[int]) -> list[int] | None:
        """Choose a gold file's target columns among `candidates`, when no option names them.

        `candidates` excludes the ids. None leaves the choice of one column to the reader.
        """
        return None

    @classmethod
    def select_texts(cls, gold: TargetColumns) -> Sequence[str] | None:
        """Return the texts that the targets of a gold file or corpus refer to, if not `gold.texts`."""
        return None

    @classmethod
    @abstractmethod
    def infer(cls, gold: TargetColumns, labels: Sequence[str] | None = None) -> Self:
        """Return the task type of a gold file or corpus. `labels` is the value of --labels, if given.

        Invalid cells are left for `parse` to report. The order of inferred classes must not depend on the
        order or frequency of the targets. The caller sets `positive` and `aliases` with `replace`.
        """

    def select_run_columns(self, table: Table, candidates: Sequence[int]) -> list[int] | None:
        """Choose a run's prediction columns among `candidates` if it has one for each class.

        None leaves the choice of one column to the reader, which goes by name and then by `is_target`.
        Raise InputError if only some classes have a column.
        """
        return None

    @abstractmethod
    def is_target(self, cell: str) -> bool:
        """Return whether `cell` has the form of a target, to find a column that no name identifies."""

    @abstractmethod
    def parse(self, source: TargetColumns) -> tuple[Targets, list[Problem]]:
        """Return one target for each row, and a `Problem` for each cause of invalid rows.

        An invalid row gets an arbitrary target, which callers must not use.
        """

    def parse_cells(self, cells: Sequence[str], texts: Sequence[str] | None = None) -> Targets:
        """Parse gold cells, such as those of `format`, or raise InputError."""
        table = Table(None, [list(cells)], range(1, len(cells) + 1), "item")
        targets, problems = self.parse(TargetColumns(table, [0], texts, is_gold=True))
        reject_if_problems("Some targets are invalid.", problems)
        return targets

    @abstractmethod
    def format(self, targets: Targets) -> list[str]:
        """Return each target's canonical cell: never empty, equal for equal targets, read back exactly."""

    @abstractmethod
    def pack_targets(self, targets: Targets) -> bytes:
        """Return a run's targets in a compact binary form. A site stores it, so it must never change."""

    @abstractmethod
    def unpack_targets(self, content: bytes, item_count: int) -> Targets:
        """The inverse of `pack_targets`, for a task type with the same `labels`."""

    @abstractmethod
    def to_python(self, targets: Targets) -> list[Any]:
        """Return each target as a label, number, list or dict, for data frames and plug-ins."""

    @abstractmethod
    def make_sample_targets(self, item_count: int) -> Targets:
        """Return valid targets for a sample RUN file. They depend only on the settings."""

    def get_label_index(self, value: str) -> int:
        """Return the index in `labels` of a label or alias in any spelling, or UNKNOWN."""
        if len(value) > self._max_label_length:
            return UNKNOWN
        return self._index_by_label.get(normalize_text(value), UNKNOWN)

    # Identity and splitting

    def hash_targets(self, targets: Targets) -> NDArray[np.uint64]:
        """Hash each target, equally for equal targets. Fingerprints store it, so it must never change."""
        cells = self.format(targets)
        digests = {cell: hashlib.blake2b(cell.encode(), digest_size=8).digest() for cell in set(cells)}
        return np.frombuffer(b"".join(map(digests.__getitem__, cells)), "<u8")

    def are_equal(self, first: Targets, second: Targets) -> NDArray[np.bool_]:
        return self.hash_targets(first) == self.hash_targets(second)

    @abstractmethod
    def get_strata(self, targets: Targets) -> tuple[list[str], NDArray[np.bool_]]:
        """Return the names of the strata that a split should balance, and a matrix of (items, strata).

        Every item is in at least one stratum. If some are in several, stratification is iterative.
        The first strata are `labels`, in their order.
        """

    @abstractmethod
    def summarize(self, targets: Targets) -> dict[str, float]:
        """Return named counts or averages that describe `targets`, for `scorer check` and the data card."""

    # Scoring

    @property
    @abstractmethod
    def metrics(self) -> Sequence[AdditiveMetric | WeightedMetric]:
        """The built-in metrics that apply with these settings, the default first."""

    @property
    def default_metric(self) -> str:
        """Naming positive classes asks for the metric that uses them."""
        return "class_f1" if self.positive else self.metrics[0].name

    def get_metric(self, name: str | None = None) -> AdditiveMetric | WeightedMetric:
        """Return the built-in or plug-in metric called `name`, or the default one."""
        name = name or self.metrics[0].name
        if metric := self._metric_by_name.get(name):
            return metric
        if plugin := load_plugin(name, self.name, self.to_python):
            return self._metric_by_name.setdefault(name, plugin)
        names = [*(metric.name for metric in self.metrics), *list_plugin_names()]
        if name == "class_f1" and self.has_label_targets:
            raise InputError("The metric 'class_f1' needs the positive classes: add --positive LABEL.")
        raise InputError(
            f"There is no metric called {name!r} for a {self.name} task. Choose from: {', '.join(names)}. "
            "If it is a custom metric, install the package that provides it."
        )

    @abstractmethod
    def compute_statistics(self, gold: Targets, predictions: Targets) -> NDArray:
        """Return each item's additive statistics, as numbers or booleans of shape (items, statistics).

        A paired test swaps rows between two runs, so a column means the same in every run.
        """

    def compute_totals(self, gold: Targets, predictions: Targets) -> NDArray[np.float64]:
        """Return the sum of `compute_statistics` over the items. Override it where that is faster."""
        return self.compute_statistics(gold, predictions).sum(axis=0, dtype=np.float64)

    def compute_class_scores(self, totals: NDArray) -> dict[str, ClassScores]:
        """Return each class's precision, recall, F1 and support, if the type has them."""
        return {}

    def compute_confusion(self, gold: Targets, predictions: Targets) -> NDArray[np.int64]:
        """Return the confusion matrix over `labels`, or an empty matrix if the type has none."""
        return np.zeros((0, 0), np.int64)

    # Error analysis

    @abstractmethod
    def compute_item_errors(self, gold: Targets, predictions: Targets) -> NDArray[np.float64]:
        """Return each item's loss: 0 if its prediction is correct, and higher the worse it is."""

    @abstractmethod
    def combine_runs(self, runs: Sequence[Targets]) -> Targets:
        """Return the ensemble of `runs`: their majority vote or mean."""

    # Reports show each of the following views if the type supplies its data.

    def get_numbers(self, targets: Targets) -> NDArray[np.float64] | None:
        """Return each target's position on a numeric scale, for a scatter plot."""
        return None

    def get_probabilities(self, targets: Targets) -> NDArray[np.float64] | None:
        """Return probabilities of shape (items, labels), for a calibration plot."""
        return None

    def get_highlights(self, targets: Targets) -> list[list[Highlight]] | None:
        """Return the ranges of each item's text that its target marks."""
        return None

    @cached_property
    def _metric_by_name(self) -> dict[str, AdditiveMetric | WeightedMetric]:
        return {metric.name: metric for metric in self.metrics}

    @cached_property
    def _index_by_label(self) -> dict[str, int]:
        indices = {normalize_text(label): index for index, label in enumerate(self.labels)}
        aliases = self.aliases.items()
        return {normalize_text(alias): indices[normalize_text(label)] for alias, label in aliases} | indices

    @cached_property
    def _max_label_length(self) -> int:
        return 3 * max(map(len, self._index_by_label), default=0) + 100
