"""A track: tasks that are submitted in one file and ranked on the mean of their official metrics."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path

lazy import tomli_w

from scorer.errors import InputError, prefix_errors
from scorer.messages import format_list, quote_value
from scorer.tables import Limits, decode
from scorer.tables.sources import read_bytes
from scorer.task.directory import Task
from scorer.task.gold import TrackGold
from scorer.task.items import Items
from scorer.task.storage import (
    TRACK_FILE,
    DirectoryFiles,
    is_track,
    save_files,
    select_subdirectory,
    unzip_files,
)

TRACK_FORMAT = 1


class Track:
    """A track's files: track.toml, and a subdirectory for each task. `tasks` is keyed by subdirectory."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        if TRACK_FILE not in files:
            raise InputError(f"This is not a track: it has no {TRACK_FILE}.")
        self.files = files
        with prefix_errors(TRACK_FILE):
            self.name, task_names = _parse_settings(files[TRACK_FILE])
        self.tasks: dict[str, Task] = {}
        for name in task_names:
            with prefix_errors(name):
                self.tasks[name] = Task(select_subdirectory(files, name))

    @classmethod
    def open(cls, path: Path | str) -> Track:
        """Open a track directory, whose files are read on demand, or a zip of one."""
        path = Path(path)
        with prefix_errors(str(path)):
            if path.name == TRACK_FILE and path.is_file():
                path = path.parent
            return cls(DirectoryFiles(path)) if path.is_dir() else cls.from_zip(read_bytes(path, Limits()))

    @classmethod
    def from_zip(cls, data: bytes, limits: Limits | None = None) -> Track:
        return cls(unzip_files(data, TRACK_FILE, limits))

    @classmethod
    def build(cls, name: str, tasks: Mapping[str, Task] | Iterable[Task]) -> Track:
        """Build a track in memory. A task's subdirectory is its key in `tasks`, or else its name."""
        pairs = (
            list(tasks.items()) if isinstance(tasks, Mapping) else [(task.info.name, task) for task in tasks]
        )
        metrics = [task.info.get_metric() for _, task in pairs]
        if len({metric.higher_is_better for metric in metrics}) > 1:
            names = format_list(sorted({metric.name for metric in metrics}))
            raise InputError(f"A track cannot average metrics of opposite directions: {names}.")
        settings = {"format": TRACK_FORMAT, "name": name, "tasks": [key for key, _ in pairs]}
        files = {f"{key}/{path}": data for key, task in pairs for path, data in task.files.items()}
        return cls({TRACK_FILE: tomli_w.dumps(settings).encode(), **files})

    def save(self, directory: Path | str) -> None:
        save_files(self.files, Path(directory), TRACK_FILE)

    def items(self, split: str) -> dict[str, Items]:
        items = {}
        for name, task in self.tasks.items():
            with prefix_errors(name):
                items[name] = task.items(split)
        return items

    def gold(self, split: str) -> TrackGold:
        golds = {}
        for name, task in self.tasks.items():
            with prefix_errors(name):
                golds[name] = task.gold(split)
        return TrackGold(golds)


def open_task_or_track(path: Path | str) -> Task | Track:
    return Track.open(path) if is_track(Path(path)) else Task.open(path)


def _parse_settings(source: bytes) -> tuple[str, list[str]]:
    try:
        settings = tomllib.loads(decode(source))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(str(error)) from error
    if (version := settings.pop("format", TRACK_FORMAT)) != TRACK_FORMAT:
        raise InputError(f"this version of Podium reads format {TRACK_FORMAT}, not {version!r}.")
    name, tasks = settings.pop("name", None), settings.pop("tasks", None)
    if settings:
        raise InputError(
            f"there is no setting {quote_value(min(settings))}. The settings are name and tasks."
        )
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"name must be text in quotes; got {name!r}.")
    is_valid = isinstance(tasks, list) and all(isinstance(task, str) for task in tasks)
    if not is_valid or not 2 <= len(tasks) == len({task.casefold() for task in tasks}):
        raise InputError(f"tasks must list two or more different subdirectories; got {tasks!r}.")
    return name, tasks
