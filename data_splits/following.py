"""Locate texts in other tasks, so that tasks on the same texts share their splits and parts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from data_splits.audit.audited_task import AuditedSplit, concatenate_rows, read_audited_tasks
from data_splits.audit.leak_detection import find_strongest_leak
from data_splits.duplicates.index import DuplicateIndex, canonicalize_text, find_duplicates
from data_splits.duplicates.shingles import normalize_texts
from data_splits.hashing import Indices, Mask, Strata
from data_splits.matching import match_rows, match_texts
from data_splits.options import DEFAULT_SIMILARITY, SPLITS, TEST, TRAIN, MakeOptions
from data_splits.sources import provenance
from data_splits.sources.columns import complete_columns, nest_label_columns, resolve_columns
from data_splits.splitting.folds import encode_strata
from data_splits.splitting.strata import get_rarest_strata
from scorer.messages import format_list
from scorer.tables import Table
from scorer.task import Task

UNKNOWN = -2
_MIN_ID_AGREEMENT = 0.2
_MAX_SEARCHED_TASKS = 5  # among more, only those with an equal normalized text are searched
_PARTS = ("private", "public")
_text_keys_by_task: WeakKeyDictionary[Task, frozenset[int]] = WeakKeyDictionary()


@dataclass(frozen=True)
class TextLocations:
    """Each array has one entry for each text."""

    task_names: str  # for messages
    splits: Indices  # the index in SPLITS of the closest copy, or UNKNOWN
    parts: list[str]  # "public", "private", or "" where no copy has a part
    is_held_out: Mask  # a copy is in a ranked split
    is_labelled: Mask  # a copy is in a split with visible labels


def locate_texts(
    texts: Sequence[str],
    tasks: Sequence[Task],
    similarity: float = DEFAULT_SIMILARITY,
    source_ids: Sequence[str] = (),
) -> TextLocations:
    """An exact duplicate takes precedence over an equal normalized text, and that over a similar one.

    Among equally close copies, test precedes dev and train, and public precedes private. A text without a
    copy is located by its entry in `source_ids`, if a task evidently uses the same ids.
    """
    duplicates, splits_by_task = _search_tasks(texts, tasks, similarity)
    splits = [split for task_splits in splits_by_task for split in task_splits]
    clusters = duplicates.clusters.copy()
    for task, task_splits in zip(tasks, splits_by_task, strict=True):
        if any(source_ids):
            _link_by_source_id(clusters, source_ids, task, task_splits)

    def find_closest(row_groups: Sequence[Indices]) -> Indices:
        """Return for each text the index of the group with its closest copy. Later groups win ties."""
        values = np.full(len(texts), UNKNOWN, np.intp)
        for codes in (clusters, duplicates.normalized_codes, duplicates.exact_codes):
            for value, rows in enumerate(row_groups):
                values[np.isin(codes[: len(texts)], codes[rows])] = value
        values[duplicates.is_empty[: len(texts)]] = UNKNOWN
        return values

    def has_copy(selected: Iterable[AuditedSplit]) -> Mask:
        return find_closest([concatenate_rows(selected)]) != UNKNOWN

    def get_part_rows(part: str) -> Indices:
        return np.concatenate([np.empty(0, int), *(split.rows[split.select_part(part)] for split in splits)])

    # An extra split has no counterpart in a new task. If it is hidden, `is_held_out` marks its copies.
    train = concatenate_rows(split for split in splits if split.name not in ("dev", "test"))
    dev, test = (concatenate_rows(split for split in splits if split.name == name) for name in SPLITS[1:])
    part_indices = find_closest(list(map(get_part_rows, _PARTS))).tolist()
    return TextLocations(
        format_list(task.info.name for task in tasks),
        find_closest([train, dev, test]),
        ["" if index == UNKNOWN else _PARTS[index] for index in part_indices],
        has_copy(split for split in splits if split.is_ranked),
        has_copy(split for split in splits if not split.is_hidden),
    )


def find_related_tasks(
    source: Table, options: MakeOptions, tasks: Sequence[Task], test: Table | None = None
) -> list[Task]:
    """Return the `tasks` that overlap substantially with `source` or `test`, for `make_task(like=...)`."""
    if not tasks:
        return []
    tables = {TRAIN: source} | ({} if test is None else {TEST: test})
    tables = nest_label_columns(tables, options.label_keys)
    columns = resolve_columns(tables, complete_columns(tables[TRAIN], options))
    texts = [text for file, table in tables.items() for text in table.columns[columns[file].text]]
    if len(tasks) > _MAX_SEARCHED_TASKS:
        own_keys = hash_normalized_texts(texts)
        tasks = [task for task in tasks if not own_keys.isdisjoint(collect_text_keys(task))]
    duplicates, splits_by_task = _search_tasks(texts, tasks, options.similarity)
    own_rows = np.arange(len(texts))
    related = []
    for task, splits in zip(tasks, splits_by_task, strict=True):
        pairs = [(own_rows, concatenate_rows(splits))]
        pairs += [(split.rows, own_rows) for split in splits if split.is_ranked]
        if any(match_rows(duplicates, *pair).is_compromising() for pair in pairs):
            related.append(task)
    return related


def hash_normalized_texts(texts: Sequence[str]) -> frozenset[int]:
    """Return keys that tell quickly whether two corpora have any text in common."""
    return frozenset(map(hash, filter(None, normalize_texts(list(map(canonicalize_text, texts))))))


def collect_text_keys(task: Task) -> frozenset[int]:
    """Return `hash_normalized_texts` of all splits, computed once for each task."""
    if task not in _text_keys_by_task:
        texts = [text for name in task.split_names for text in task.items(name).texts or ()]
        _text_keys_by_task[task] = hash_normalized_texts(texts)
    return _text_keys_by_task[task]


def infer_parent(name: str, train_texts: Sequence[str], tasks: Sequence[Task]) -> str:
    """Return the name of the smallest task whose training labels decide which texts are in `train_texts`."""
    parents = []
    for task in tasks:
        if name in (task.info.name, task.info.parent):
            continue
        if "train" not in task.split_names or not (train := task.split("train")).labels:
            continue
        classes = encode_strata(train)
        if len(train) > len(train_texts) and is_selected_by_class(
            match_texts(train.texts, train_texts).matched, classes
        ):
            parents.append((len(train), task.info.name))
    return min(parents, default=(0, ""))[1]


def is_selected_by_class(selected: Mask, strata: Strata) -> bool:
    leak = find_strongest_leak({"selection": selected.astype(np.intp)}, get_rarest_strata(strata))
    return leak is not None and leak.severity == "error"


def _link_by_source_id(
    clusters: Indices, source_ids: Sequence[str], task: Task, splits: list[AuditedSplit]
) -> None:
    """Assign each text without a copy to the cluster of the item with its source id. Modifies `clusters`."""
    row_by_id: dict[str, int] = {}
    for split in splits:
        recorded = provenance.read_source_ids(task, split.name)
        ids = [recorded.get(item) or item for item in split.items.ids]
        row_by_id |= zip(ids, split.rows.tolist(), strict=True)
    pairs = [(row, row_by_id[item]) for row, item in enumerate(source_ids) if item in row_by_id]
    own_rows, other_rows = np.array(pairs, np.intp).reshape(-1, 2).T
    # Unrelated files can use the same ids, so the texts of enough pairs must agree.
    if (clusters[own_rows] == clusters[other_rows]).sum() > _MIN_ID_AGREEMENT * len(pairs):
        unmatched = ~np.isin(clusters[own_rows], clusters[len(source_ids) :])
        clusters[own_rows[unmatched]] = clusters[other_rows[unmatched]]


def _search_tasks(
    texts: Sequence[str], tasks: Sequence[Task], similarity: float
) -> tuple[DuplicateIndex, list[list[AuditedSplit]]]:
    """Search `texts`, which become the first rows, together with every split of `tasks`."""
    all_texts = list(texts)
    splits = [list(task.splits.values()) for task in read_audited_tasks(tasks, all_texts)]
    return find_duplicates(all_texts, similarity), splits
