"""Read and write the task directory, the format that the four packages share.

task = Task.open("mold")
train = task.split("train")
"""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path

import numpy as np

from scorer.errors import InputError, prefix_errors, reject_if_problems
from scorer.messages import format_list, quote_value
from scorer.tables import Limits, Table, read_table, write_csv
from scorer.tables.sources import read_bytes
from scorer.task.gold import Gold
from scorer.task.ids import IdIndex
from scorer.task.info import TaskInfo
from scorer.task.items import Items
from scorer.task.split import Split
from scorer.task.storage import TRACK_FILE, DirectoryFiles, list_top_level_files, save_files, unzip_files
from scorer.task.validation import find_coverage_problems, find_id_problems, parse_parts
from scorer.task_types.base import TargetColumns

STANDARD_SPLITS = ("train", "dev", "test")
_SPLIT_NAME = re.compile(r"\w[\w.-]*")


class Task:
    """A task's files by relative POSIX path. Only `labelled`, `gold` and `has_gold` access hidden/."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        if "task.toml" not in files:
            if TRACK_FILE in files:
                raise InputError("This is a track of several tasks, but one task is needed here.")
            raise InputError("This is not a task: it has no task.toml.")
        self.files = files
        self.info = TaskInfo.from_toml(files["task.toml"])
        self._split_cache: dict[str, tuple[Table, Items]] = {}

    @classmethod
    def open(cls, path: PathLike[str] | str) -> Task:
        """Open a task directory, whose files are read on demand, or a zip of one."""
        path = Path(path)
        with prefix_errors(str(path)):
            if path.name == "task.toml" and path.is_file():
                path = path.parent
            return cls(DirectoryFiles(path)) if path.is_dir() else cls.from_zip(read_bytes(path, Limits()))

    @classmethod
    def from_zip(cls, data: bytes, limits: Limits | None = None) -> Task:
        return cls(unzip_files(data, limits=limits))

    @classmethod
    def build(
        cls,
        info: TaskInfo,
        splits: Mapping[str, Split],
        hidden: Collection[str] = ("test",),
        extra_files: Mapping[str, bytes] = {},
    ) -> Task:
        """Build a task in memory. The labels and parts of the `hidden` splits are stored under hidden/.

        So are the slice columns of every split, unless they are also inputs.
        """
        info.get_metric()  # rejects an unknown one
        files = {"task.toml": info.to_toml().encode()}
        for name, split in splits.items():
            if not _SPLIT_NAME.fullmatch(name):
                raise InputError(f"Invalid split name {quote_value(name)}. Use letters, digits, - and _.")
            if missing := [key for key in info.visible_columns if key not in split.columns]:
                raise InputError(f"The split {name} has no column {quote_value(missing[0])}.")
            visible = {"id": split.ids, "text": split.texts}
            visible |= {key: split.columns[key] for key in info.visible_columns}
            if slices := {key: split.columns[key] for key in info.hidden_columns if key in split.columns}:
                files[f"hidden/slices/{name}.csv"] = _write_columns({"id": split.ids} | slices)
            if split.labels is not None:
                gold = {"label": split.labels} | ({"part": split.parts} if split.parts else {})
                if name in hidden:
                    files[f"hidden/{name}.csv"] = _write_columns({"id": split.ids} | gold)
                else:
                    visible |= gold
            files[f"{name}.csv"] = _write_columns(visible)
        return cls({**files, **extra_files})

    def save(self, directory: Path | str) -> None:
        save_files(self.files, Path(directory))

    @cached_property
    def split_names(self) -> list[str]:
        """train, dev and test, then each other CSV file that has the columns id and text."""
        names = {
            path.removesuffix(".csv") for path in list_top_level_files(self.files) if path.endswith(".csv")
        }
        others = sorted(filter(_SPLIT_NAME.fullmatch, names.difference(STANDARD_SPLITS)))
        return [name for name in STANDARD_SPLITS if name in names] + list(filter(self._has_texts, others))

    def items(self, name: str) -> Items:
        """Return the items that a run for the split must label."""
        return self._load_split(name)[1]

    def split(self, name: str) -> Split:
        """Return the split as participants receive it: without labels if it is hidden."""
        table, items = self._load_split(name)
        columns = self._load_columns(name, self.info.visible_columns)
        if self.is_hidden(name):
            return Split(
                list(items.ids), list(table.get_column("text")), None, None, columns, items.task_type
            )
        return _build_split(self._parse_gold(f"{name}.csv", table, items), columns)

    def labelled(self, name: str) -> Split:
        """Return the split with its labels, parts and slice columns, even if they are hidden."""
        names = [*self.info.visible_columns, *self._list_slice_columns(name)]
        return _build_split(self.gold(name), self._load_columns(name, names))

    def gold(self, name: str, *, slice_by: Sequence[str] = ()) -> Gold:
        """`slice_by` replaces the task's slice columns by other columns of the split."""
        table, items = self._load_split(name)
        path = f"hidden/{name}.csv"
        if not self.is_hidden(name):
            if path in self.files:
                raise InputError(f"Both {name}.csv and {path} have labels. Remove them from one of the two.")
            gold = self._parse_gold(f"{name}.csv", table, items)
        elif path not in self.files:
            raise InputError(
                f"The task has no labels for {name}: there is no {path}. "
                "Without them, `scorer check` can still tell whether a run is valid."
            )
        else:
            gold = self._parse_gold(path, self._read_hidden_table(name, path, "label"), items)
        return replace(gold, slices=self._load_columns(name, slice_by or self._list_slice_columns(name)))

    def is_hidden(self, name: str) -> bool:
        table = self._load_split(name)[0]
        return not table.has_column("label") or (bool(table) and not any(table.get_column("label")))

    def has_gold(self, name: str) -> bool:
        return name in self.split_names and (f"hidden/{name}.csv" in self.files or not self.is_hidden(name))

    def _has_texts(self, name: str) -> bool:
        header = self.files[f"{name}.csv"][:1000].replace(b"\0", b"").lower().partition(b"\n")[0]
        return {b"id", b"text"} <= set(re.findall(rb"\w+", header))

    def _read_table(self, path: str, *required_columns: str) -> Table:
        table = read_table(self.files[path], path)
        if not all(map(table.has_column, required_columns)):
            raise InputError(f"{path} must have a header with the columns {format_list(required_columns)}.")
        return table

    def _load_split(self, name: str) -> tuple[Table, Items]:
        if name not in self._split_cache:
            if f"{name}.csv" not in self.files or not _SPLIT_NAME.fullmatch(name):
                available = format_list(self.split_names) or "none"
                raise InputError(f"The task has no split {quote_value(name)}. It has {available}.")
            table, info = self._read_table(f"{name}.csv", "id", "text", *self.info.visible_columns), self.info
            ids = list(map(str.strip, table.get_column("id")))
            items = Items(
                info.labels,
                ids,
                table.get_column("text"),
                info.aliases,
                info.by_order,
                load_other_splits=partial(self._load_other_splits, name),
                label_column=info.label_column,
                sibling_columns=info.sibling_columns,
                declared_type=info.bound_type,
            )
            reject_if_problems(f"{name}.csv cannot be used.", find_id_problems(table, items))
            self._split_cache[name] = table, items
        return self._split_cache[name]

    def _load_other_splits(self, name: str) -> dict[str, IdIndex]:
        indexes = {}
        for other in self.split_names:
            if other != name:
                with suppress(InputError):
                    indexes[other] = self.items(other).index
        return indexes

    def _read_hidden_table(self, name: str, path: str, *required_columns: str) -> Table:
        """Return the table at `path`, with its rows in the order of the items of split `name`."""
        table, items = self._read_table(path, "id", *required_columns), self.items(name)
        if table.get_column("id") != items.ids:
            item_indices = items.index.find_indices(table.get_column("id"))
            problems = find_coverage_problems(table, items, item_indices)
            reject_if_problems(f"{path} does not fit {name}.csv.", problems)
            table.keep_rows(np.argsort(item_indices).tolist())
        return table

    def _list_slice_columns(self, name: str) -> list[str]:
        """The participants' copy has only the slice columns that are also inputs."""
        has_hidden = bool(self.info.hidden_columns) and f"hidden/slices/{name}.csv" in self.files
        table = self._load_split(name)[0]
        return [key for key in self.info.slices if has_hidden or table.has_column(key)]

    def _load_columns(self, name: str, keys: Sequence[str]) -> dict[str, list[str]]:
        table, path = self._load_split(name)[0], f"hidden/slices/{name}.csv"
        hidden_keys = [key for key in keys if not table.has_column(key)]
        hidden = self._read_hidden_table(name, path) if hidden_keys and path in self.files else table
        with prefix_errors(f"{name}.csv"):
            return {key: list((hidden if key in hidden_keys else table).get_column(key)) for key in keys}

    def _parse_gold(self, path: str, table: Table, items: Items) -> Gold:
        """`table` has a row for each item, in their order."""
        source = TargetColumns(table, [table.get_column_index("label")], items.texts, is_gold=True)
        targets, problems = items.task_type.parse(source)
        parts, part_problems = parse_parts(table)
        reject_if_problems(f"{path} cannot be used.", [*problems, *part_problems])
        return Gold(items, targets, self.info.metric, parts)


def _build_split(gold: Gold, columns: Mapping[str, list[str]]) -> Split:
    items = gold.items
    labels, parts = items.task_type.format(gold.targets), None if gold.parts is None else list(gold.parts)
    return Split(list(items.ids), list(items.texts or ()), labels, parts, columns, items.task_type)


def _write_columns(columns: Mapping[str, list[str]]) -> bytes:
    return write_csv(list(columns), zip(*columns.values(), strict=True))
