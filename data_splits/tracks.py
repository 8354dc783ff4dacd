"""Open several tasks, combine them into a track, and audit tasks that are submitted together."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from data_splits.audit.findings import Audit
from scorer.errors import InputError, prefix_errors
from scorer.messages import format_list
from scorer.tables import Limits
from scorer.tables.sources import read_bytes
from scorer.task import Task
from scorer.task.storage import TRACK_FILE, find_marked_directories, open_file_tree, select_subdirectory
from scorer.task.track import Track


def open_tasks(source: Path | bytes) -> Track | list[Task]:
    """Open a track, a task, or several task directories, from a directory or a zip."""
    if isinstance(source, Path) and source.is_file() and source.name in ("task.toml", TRACK_FILE):
        source = source.parent
    with prefix_errors(str(source) if isinstance(source, Path) else ""):
        files = open_file_tree(source)
        if files is None:
            return [Task.from_zip(source if isinstance(source, bytes) else read_bytes(source, Limits()))]
        paths = list(files)
        task_roots, track_roots = (find_marked_directories(paths, name) for name in ("task.toml", TRACK_FILE))
        if len(track_roots) > 1 or (
            track_roots and not all(r.startswith(track_roots[0]) for r in task_roots)
        ):
            raise InputError(f"This holds the track {track_roots[0]} and other tasks. Give one at a time.")
        if track_roots:
            return Track(select_subdirectory(files, track_roots[0][:-1]) if track_roots[0] else files)
        if not task_roots:
            raise InputError(
                "This is not a task: it has no task.toml. Make one from its labelled files first."
            )
        tasks = []
        for root in sorted(task_roots):
            with prefix_errors(root[:-1]):
                tasks.append(Task(select_subdirectory(files, root[:-1]) if root else files))
        return tasks


def list_opened_tasks(opened: Track | list[Task]) -> list[Task]:
    return list(opened.tasks.values()) if isinstance(opened, Track) else opened


def build_track(name: str, tasks: Sequence[Task]) -> Track:
    names = [task.info.name for task in tasks]
    for index, task in enumerate(tasks):
        if names[index].casefold() in map(str.casefold, names[:index]):
            raise InputError(f"Two tasks are named {names[index]!r}. Change the name in one's task.toml.")
        if not re.fullmatch(r"\w[\w. -]*", names[index]) or names[index].casefold() == "hidden":
            raise InputError(f"{names[index]!r} cannot name a directory. Change the name in its task.toml.")
        if "test" not in task.split_names and any("test" in other.split_names for other in tasks):
            raise InputError(f"{names[index]} has no test split, so no run could cover the track.")
    if children := list_children(tasks):
        raise InputError(
            f"The test texts of {format_list(children)} leak the gold of a parent in the same track, so "
            "the tasks cannot be released together."
        )
    return Track.build(name, tasks)


def list_children(tasks: Sequence[Task]) -> list[str]:
    """Return the names of the tasks whose parent is among `tasks`."""
    names = {task.info.name for task in tasks}
    return [task.info.name for task in tasks if task.info.parent in names]


def remove_track_findings(report: Audit, task_names: Collection[str]) -> Audit:
    """A track's tasks close together, so correlated labels on shared items leak nothing."""
    findings = [
        finding
        for finding in report.findings
        if finding.kind != "shared_items" or not set(finding.tasks) <= set(task_names)
    ]
    return replace(report, findings=findings)
