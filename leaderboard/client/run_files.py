"""Read a run's bytes, and the description that `baselines run` recorded for them."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from scorer.errors import InputError, prefix_errors
from scorer.messages import format_list, quote_value
lazy from scorer.tables import Limits
lazy from scorer.tables.column_roles import get_column_role
lazy from scorer.tables.frames import convert_to_csv
lazy from scorer.tables.sources import read_bytes
lazy from scorer.task.storage import TRACK_FILE, DirectoryFiles, zip_files
lazy from scorer.task_types.registry import DEFAULT_TASK_TYPE, get_task_type

# A file or its bytes, a directory of files, or in-memory data as `scorer.score` takes it.
RunSource = str | PathLike[str] | bytes | Mapping[Any, Any] | Any


def read_file_bytes(path: Path) -> bytes:
    with prefix_errors(str(path)):
        return read_bytes(path, Limits())


def guess_suffix(content: bytes) -> str:
    return ".zip" if content.startswith(b"PK\x03\x04") else ".csv"


def read_run(run: RunSource, task: Mapping[str, Any] = {}) -> tuple[str, bytes]:
    """Return the file name and the content to upload. In-memory data needs the API's `task`."""
    if isinstance(run, str | PathLike):
        path = Path(run)
        if path.is_dir():
            name, content = f"{path.resolve().name}.zip", _zip_directory(path)
        else:
            name, content = path.name, read_file_bytes(path)
        return name.encode(errors="replace").decode(), content
    if isinstance(run, bytes):
        return f"run{guess_suffix(run)}", run
    track_tasks = {each["name_in_track"]: each for each in task.get("tasks", ())}
    if (
        isinstance(run, Mapping)
        and not track_tasks.keys().isdisjoint(run)
        and not _has_id_key(run.keys() - track_tasks)
    ):
        return "run.zip", _zip_task_runs(run, track_tasks)
    task_type = get_task_type(task.get("task_type", DEFAULT_TASK_TYPE))
    return "run.csv", convert_to_csv(run, has_list_cells=task_type.has_list_targets())


def _has_id_key(keys: Iterable[Any]) -> bool:
    """Tell a map of columns from a map of tasks. `keys` excludes task names, since Indonesian is `id`."""
    return any(get_column_role(str(key)) == "id" for key in keys)


def _zip_task_runs(runs: Mapping[Any, RunSource], tasks: Mapping[str, Mapping[str, Any]]) -> bytes:
    if unknown := [quote_value(str(name)) for name in runs if name not in tasks]:
        raise InputError(f"The track has no task {format_list(unknown)}. Its tasks: {format_list(tasks)}.")
    files = {}
    for name, run in runs.items():
        with prefix_errors(name):
            file_name, content = read_run(run, tasks[name])
        files[name + Path(file_name).suffix] = content
    return zip_files(files)


def _zip_directory(directory: Path) -> bytes:
    """The bytes depend only on the files, so that a repeated submission is recognized."""
    files = DirectoryFiles(directory)
    with prefix_errors(str(directory)):
        if "task.toml" in files or TRACK_FILE in files:
            raise InputError("This is the task's data. Give a RUN file, or a directory with only RUN files.")
        names, size = [], 0
        for name in files:
            if not (name.endswith(".json") and name.removesuffix(".json") in files):  # a run's record
                names.append(name)
                size += (directory / name).stat().st_size
                Limits().check(tables=len(names), unpacked_bytes=size)
        if not names:
            raise InputError("The directory has no files.")
    contents = {name.encode(errors="replace").decode(): read_file_bytes(directory / name) for name in names}
    return zip_files(contents)


def read_recorded_description(run: str | PathLike[str], content: bytes) -> str:
    """Return the description in RUN.json if its checksum matches `content`, else an empty string."""
    try:
        record = json.loads(Path(f"{run}.json").read_bytes())
        if record["run_sha256"] == hashlib.sha256(content).hexdigest():
            return str(record.get("summary") or record["description"])
    except OSError, ValueError, KeyError, TypeError:
        pass
    return ""
