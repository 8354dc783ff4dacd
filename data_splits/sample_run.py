"""Build a valid RUN file with constant predictions, which shows participants the format."""

from scorer.errors import InputError
from scorer.messages import format_list
from scorer.tables import write_csv
from scorer.task import Task
from scorer.task.storage import zip_files
from scorer.task.track import Track

SAMPLE_RUN_PATH = "sample_run.csv"


def build_sample_run(task: Task, split: str = "test") -> bytes:
    """Return a CSV file. It depends only on task.toml and the split's ids."""
    return write_csv(("id", "label"), zip(task.items(split).ids, _make_cells(task, split), strict=True))


def build_track_sample_run(track: Track, split: str = "test") -> tuple[str, bytes]:
    """Return a file name and its content: a column for each task if they share their ids, or else a zip."""
    if missing := [name for name, task in track.tasks.items() if split not in task.split_names]:
        raise InputError(f"The track's tasks {format_list(missing)} have no split {split!r}.")
    first_ids, *other_ids = (list(task.items(split).ids) for task in track.tasks.values())
    if all(ids == first_ids for ids in other_ids):
        columns = [_make_cells(task, split) for task in track.tasks.values()]
        return SAMPLE_RUN_PATH, write_csv(("id", *track.tasks), zip(first_ids, *columns, strict=True))
    members = {f"{name}.csv": build_sample_run(task, split) for name, task in track.tasks.items()}
    return "sample_run.zip", zip_files(members)


def _make_cells(task: Task, split: str) -> list[str]:
    items = task.items(split)
    return items.task_type.format(items.task_type.make_sample_targets(len(items)))
