"""Validate output paths before training, so that no existing file is overwritten and no run is lost."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import click

from scorer.errors import InputError
from scorer.files import check_empty_directory, write_file_atomically
lazy from scorer.task import Task, Track
lazy from scorer.task.directory import STANDARD_SPLITS
lazy from scorer.task.storage import TRACK_FILE


def get_record_path(run: Path) -> Path:
    return run.with_name(run.name + ".json")


def _check_writable(path: Path) -> None:
    parent = next(directory for directory in path.absolute().parents if directory.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write {path}: {parent} is not a writable directory.")


def check_output_file(path: Path, force: bool) -> None:
    _check_writable(path)
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is not a regular file.")
    if not force and path.exists() and path.stat().st_size:
        raise InputError(f"{path} already exists. Choose another name, or add --force to replace it.")


def check_run_output(run: Path, force: bool) -> None:
    """Only an unedited RUN of an earlier `baselines run`, and its record, are replaced without `force`."""
    is_replaceable = force or _is_recorded(run, run, "run_sha256")
    for path in (run, get_record_path(run)):
        check_output_file(path, is_replaceable)


def check_probabilities_output(path: Path, run: Path | None, force: bool) -> None:
    """Only the unedited probabilities that the record of `run` names are replaced without `force`."""
    check_output_file(path, force or (run is not None and _is_recorded(path, run, "probabilities_sha256")))


def _is_recorded(path: Path, run: Path, key: str) -> bool:
    try:
        recorded_hash = json.loads(get_record_path(run).read_bytes())[key]
        return not path.exists() or recorded_hash == hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError, ValueError, KeyError, TypeError:
        return False


def check_output_directory(path: Path) -> None:
    _check_writable(path)
    check_empty_directory(path)


def check_distinct_paths(paths: Mapping[str, Path | None], directory_name: str = "") -> None:
    """`paths` maps a description, such as an option, to an output. All but `directory_name` are files."""
    names: dict[Path, str] = {}
    for name, path in paths.items():
        if path and (other := names.setdefault(path.resolve(), name)) != name:
            raise click.UsageError(f"{other} and {name} need different names.")
    for path, name in names.items():
        for parent in path.parents:
            if parent in names and names[parent] != directory_name:
                raise click.UsageError(f"{name} cannot be inside {names[parent]}, which is a file.")


def check_task_is_preserved(task_path: Path, task: Task | Track, outputs: Iterable[Path | None]) -> None:
    """Reject an output that would replace the task's zip, settings, splits or labels, even with --force."""
    root = task_path.resolve()
    root = root.parent if root.suffix == ".toml" else root
    inputs = {root, root / TRACK_FILE}
    for name, member in task.tasks.items() if isinstance(task, Track) else [("", task)]:
        splits = [f"{split}.csv" for split in (*STANDARD_SPLITS, *member.split_names)]
        file_names = ["task.toml", *splits, *(f"hidden/{split}" for split in splits)]
        inputs.update((root / name / file_name).resolve() for file_name in file_names)
    for path in filter(None, outputs):
        if path.resolve() in inputs:
            raise InputError(f"{path} belongs to the task being read. Choose another name for the output.")


def write_run_files(path: Path, run: bytes, record: Mapping[str, Any]) -> None:
    write_file_atomically(path.resolve(), run)
    write_json(get_record_path(path), record)


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    text = json.dumps(content, indent=2, ensure_ascii=False) + "\n"
    write_file_atomically(path.resolve(), text.encode())
