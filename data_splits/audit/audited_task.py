"""A task's splits with the arrays that the audit checks need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from data_splits.audit.findings import FindingItem
from data_splits.duplicates.index import DuplicateIndex, find_duplicates
from data_splits.hashing import Indices, Mask, Strata
from data_splits.options import UNSCORED
from data_splits.sources.item_columns import build_contexts
from data_splits.sources.task_splits import attach_gold, read_visible_splits
from data_splits.splitting.folds import concatenate_splits
from data_splits.splitting.strata import compute_strata, get_rarest_strata
from scorer.messages import quote_value
from scorer.report.escaping import to_single_line
from scorer.task import Split, Task
from scorer.task.gold import build_part_mask

_MAX_TESTED_STRATA = 30


@dataclass(frozen=True)
class AuditedSplit:
    """`rows` holds the items' indices among all audited texts.

    `classes` has each item's stratum in `AuditedTask.labels`, the rarest if `strata` gives it several.
    """

    name: str
    items: Split
    is_hidden: bool
    rows: Indices
    strata: Strata | None
    classes: Indices | None

    @property
    def is_ranked(self) -> bool:
        """Whether teams are ranked on this split."""
        return self.name == "test" or (self.is_hidden and (self.name == "dev" or self.classes is not None))

    @cached_property
    def scored(self) -> Mask:
        return ~self.select_part(UNSCORED)

    def list_class_codes(self) -> list[Indices]:
        """Return `classes`, and a 0/1 vector for each of the largest strata if items are in several."""
        if self.strata is None or self.classes is None:
            return []
        if self.strata.ndim == 1:
            return [self.classes]
        largest = np.argsort(-self.strata.sum(axis=0), kind="stable")[:_MAX_TESTED_STRATA]
        return [self.classes, *self.strata[:, largest].T.astype(np.intp)]

    def select_part(self, part: str) -> Mask:
        return build_part_mask(self.items.parts or [""] * len(self.items), part)

    def can_unscore(self, selected: Mask) -> bool:
        """Whether every class keeps at least half of its scored items without the `selected` ones."""
        if self.classes is None or not self.is_hidden:
            return False
        totals = np.bincount(self.classes[self.scored])
        removed = np.bincount(self.classes[self.scored & selected], minlength=len(totals))
        return bool((2 * removed <= totals).all())

    def get_item(self, index: int) -> FindingItem:
        label = self.items.labels[index] if self.items.labels else ""
        return FindingItem(self.name, self.items.ids[index], self.items.texts[index], label)

    def list_items(self, selected: Mask) -> tuple[FindingItem, ...]:
        return tuple(map(self.get_item, np.flatnonzero(selected).tolist()))

    def list_copies(self, other_rows: Indices, other_task: AuditedTask) -> tuple[FindingItem, ...]:
        """Pair each item with its entry in `other_rows`, a row of `other_task`, unless that is -1."""
        indices = np.flatnonzero(other_rows >= 0).tolist()
        pairs = ((self.get_item(index), other_task.get_item(int(other_rows[index]))) for index in indices)
        return tuple(FindingItem(*item[:4], other_task.name, *copy[:4]) for item, copy in pairs)

    def quote_item(self, index: int) -> str:
        item = self.get_item(index)
        return f"{self.name} {to_single_line(item.id)} {quote_value(to_single_line(item.text), 70)}"


@dataclass(frozen=True)
class AuditedTask:
    name: str
    original: Task
    splits: dict[str, AuditedSplit]
    labels: list[str]  # the task's classes, then any further strata, such as ranges of a score

    @property
    def visible_splits(self) -> list[AuditedSplit]:
        """The splits whose labels participants get."""
        return [split for split in self.splits.values() if not split.is_hidden]

    @property
    def ranked_splits(self) -> list[AuditedSplit]:
        return [split for split in self.splits.values() if split.is_ranked and len(split.rows)]

    @property
    def rows(self) -> Indices:
        return concatenate_rows(self.splits.values())

    def quote_row(self, row: int) -> str:
        split = self._find_split(row)
        return split.quote_item(row - split.rows[0])

    def get_item(self, row: int) -> FindingItem:
        split = self._find_split(row)
        return split.get_item(row - split.rows[0])

    def _find_split(self, row: int) -> AuditedSplit:
        return next(split for split in self.splits.values() if len(split.rows) and row <= split.rows[-1])


def read_audited_tasks(tasks: Sequence[Task], texts: list[str]) -> list[AuditedTask]:
    """Also append the tasks' texts to `texts`, which the splits' `rows` then index."""
    return [_read_task(task, name, texts) for task, name in zip(tasks, get_unique_names(tasks), strict=True)]


def _read_task(task: Task, task_name: str, texts: list[str]) -> AuditedTask:
    visible = read_visible_splits(task)
    items_by_name = {name: attach_gold(task, name, split) for name, split in visible.items()}
    # One computation over all splits gives them the same strata, such as the same quantiles.
    labelled = concatenate_splits(items for items in items_by_name.values() if items.labels)
    names, strata = compute_strata(task.info.bound_type, labelled.labels or [], labelled.texts)
    classes, start, splits = get_rarest_strata(strata), 0, {}
    for name, items in items_by_name.items():
        own, rows = slice(start, start + len(items.labels or ())), np.arange(len(items)) + len(texts)
        own_strata, own_classes = (None, None) if items.labels is None else (strata[own], classes[own])
        splits[name] = AuditedSplit(name, items, visible[name].labels is None, rows, own_strata, own_classes)
        texts += items.texts
        start = own.stop
    return AuditedTask(task_name, task, splits, names)


def find_item_duplicates(tasks: Sequence[AuditedTask], texts: list[str], similarity: float) -> DuplicateIndex:
    """Search the `texts` of `read_audited_tasks`. Copies must also agree in their inputs and attachments."""
    contexts: list[str] = []
    for task in tasks:
        for split in task.splits.values():
            own = build_contexts(task.original.info, split.items.columns, task.original.files)
            contexts += own or [""] * len(split.rows)
    return find_duplicates(texts, similarity, contexts)


def find_cross_task_duplicates(
    tasks: Sequence[AuditedTask],
    texts: list[str],
    similarity: float,
    duplicates: DuplicateIndex | None = None,
) -> DuplicateIndex:
    """As `find_item_duplicates`, whose result is `duplicates`. Tasks with other inputs match by text."""
    if len({(len(task.original.info.inputs), bool(task.original.info.attachment)) for task in tasks}) > 1:
        return find_duplicates(texts, similarity)
    return duplicates or find_item_duplicates(tasks, texts, similarity)


def get_unique_names(tasks: Sequence[Task]) -> list[str]:
    """Return the names that findings use. A repeated task name gets its position appended."""
    names = [task.info.name for task in tasks]
    return [name + (f" ({index + 1})" if name in names[:index] else "") for index, name in enumerate(names)]


def concatenate_rows(splits: Iterable[AuditedSplit]) -> Indices:
    return np.concatenate([np.empty(0, np.intp), *(split.rows for split in splits)])
