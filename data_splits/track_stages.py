"""Add a split or its gold to several tasks at once, from one file or from a zip with a file for each."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from data_splits import stages
from data_splits.following import collect_text_keys
from data_splits.make import MakeResult
from data_splits.sources import provenance
from data_splits.sources.file_names import list_named_splits, match_paths_to_tasks
from data_splits.sources.source_file import SourceFile
from data_splits.splitting.blinding import has_generated_ids
from scorer.errors import InputError, prefix_errors
from scorer.messages import format_list
from scorer.tables import Table
from scorer.task import Task


@dataclass(frozen=True)
class SplitOptions:
    """`has_labels` reads the label columns that each task was made from, unless `label` names some.

    If `hidden` is None, an existing split keeps its setting, and only a labelled train or dev is visible.
    """

    text: str = ""
    label: Sequence[str] = ()
    has_labels: bool = False
    id: str = ""
    hidden: bool | None = None


def add_split(
    tasks: Mapping[str, Task], split: str, file: SourceFile, options: SplitOptions, like: Sequence[Task] = ()
) -> dict[str, MakeResult]:
    """Return the changed `tasks`. A task may lack a file only if it has the split already."""
    has_labels = options.has_labels or bool(options.label)
    files = _assign_files(tasks, split, file, lambda task: split in task.split_names)
    seed = secrets.randbits(128)  # one order for all, so that tasks on the same texts get the same ids
    results: dict[str, MakeResult] = {}
    for name, table, label in _read_tables(tasks, files, options, has_labels):
        task, hidden, notes = tasks[name], options.hidden, list[str]()
        if hidden is None and split in task.split_names:
            hidden = task.is_hidden(split)
        elif hidden is None:
            hidden = not (has_labels and split in ("train", "dev"))
        with prefix_errors(files[name].name):
            task = stages.with_split(
                task, split, table, text=options.text, label=label, hidden=hidden,
                id=options.id or _find_id_column(task, split, table),
                like=_list_followed_tasks(name, tasks, results, like), notes=notes, seed=seed,
                attachment_directories=files[name].list_attachment_directories(),
            )  # fmt: skip
        results[name] = MakeResult(task, notes)
    return results


def add_gold(
    tasks: Mapping[str, Task], split: str, file: SourceFile, label: Sequence[str], like: Sequence[Task] = ()
) -> dict[str, MakeResult]:
    """Return the changed `tasks`. A task may lack a file only if it has the gold already."""
    files = _assign_files(tasks, split, file, lambda task: task.has_gold(split))
    results: dict[str, MakeResult] = {}
    for name, table, positions in _read_tables(tasks, files, SplitOptions(label=label), has_labels=True):
        followed = _list_followed_tasks(name, tasks, results, like)
        with prefix_errors(files[name].name):
            task = stages.with_gold_table(tasks[name], split, table, positions, followed)
        results[name] = MakeResult(task, [])
    return results


def _assign_files(
    tasks: Mapping[str, Task], split: str, file: SourceFile, is_complete: Callable[[Task], bool]
) -> dict[str, SourceFile]:
    members = file.list_tables()
    own_paths = [path for path in members if list_named_splits(path) == [split]]
    own_paths = list(members) if len(members) == 1 else own_paths
    if len(own_paths) == 1 and _share_texts(list(tasks.values())):
        return dict.fromkeys(tasks, members[own_paths[0]])
    paths = match_paths_to_tasks(members, tasks, split)
    names_by_path = defaultdict(list)
    for name, path in paths.items():
        names_by_path[path].append(name)
    for path, names in names_by_path.items():
        if not _share_texts([tasks[name] for name in names]):
            raise InputError(
                f"{format_list(names, 10)} have different texts, so {path} cannot serve them all."
            )
    missing = [name for name, task in tasks.items() if name not in paths and not is_complete(task)]
    if missing or not paths:
        raise InputError(
            f"There is no {split} file for {format_list(missing or tasks, 40)}. "
            "Send a zip with a file for each task, named after it."
        )
    return {name: members[path] for name, path in paths.items()}


def _read_tables(
    tasks: Mapping[str, Task], files: Mapping[str, SourceFile], options: SplitOptions, has_labels: bool
) -> Iterator[tuple[str, Table, list[int]]]:
    """Yield each task's name, its table, and the positions of its label columns."""
    name_by_column: dict[tuple[str, int], str] = {}
    for name, file in files.items():
        allow_conll = tasks[name].info.bound_type.has_text_offsets
        table = replace(file.read_table(options.text, options.id, *options.label, allow_conll=allow_conll))
        with prefix_errors(file.name):
            positions = stages.find_label_positions(tasks[name], table, options.label) if has_labels else []
            for position in positions:
                if (other := name_by_column.setdefault((file.name, position), name)) != name:
                    raise InputError(
                        f"Both {other} and {name} would get {table.format_column_name(position - 1)}. "
                        "Give each task the label column that it was made from, or a file of its own."
                    )
        yield name, table, positions


def _find_id_column(task: Task, split: str, table: Table) -> str | None:
    """Return the id column that the task was made with, unless `split` has generated ids to keep."""
    key = provenance.read_options(task).get("id")
    if split in task.split_names and has_generated_ids(task.items(split).ids):
        return None
    return key if isinstance(key, str) and table.has_column(key) else None


def _share_texts(tasks: Sequence[Task]) -> bool:
    first, *others = map(collect_text_keys, tasks)
    return all(len(first & other) > min(len(first), len(other)) / 2 for other in others)


def _list_followed_tasks(
    name: str, tasks: Mapping[str, Task], results: Mapping[str, MakeResult], like: Sequence[Task]
) -> list[Task]:
    """List the tasks whose parts `name` follows. Searching 30 languages for each of 30 would be slow."""
    others = [*(results[key].task if key in results else tasks[key] for key in tasks if key != name), *like]
    if len(tasks) == 1:
        return others
    own_keys = collect_text_keys(tasks[name])
    return [other for other in others if not own_keys.isdisjoint(collect_text_keys(other))]
