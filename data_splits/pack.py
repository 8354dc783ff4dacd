"""Build the participants' zip from parsed visible data only, so that no other file can leak into it."""

import re
from collections.abc import Collection, Mapping

from data_splits.cards.data_card import DataCard
from data_splits.sample_run import SAMPLE_RUN_PATH, build_sample_run, build_track_sample_run
from data_splits.sources.attachments import rename_attachments
from data_splits.sources.task_splits import read_releasable_splits
from scorer.errors import InputError
from scorer.task import Task
from scorer.task.info import FORMAT
from scorer.task.storage import zip_files
from scorer.task.track import Track


def pack(task: Task | Track, splits: Collection[str] | None = None) -> bytes:
    """Zip task.toml, the splits and a data card. The bytes do not depend on anything under hidden/."""
    return zip_task(task, build_participant_files(task, splits))


def zip_task(task: Task | Track, files: Mapping[str, bytes]) -> bytes:
    name = task.name if isinstance(task, Track) else task.info.name
    directory = re.sub(r"[^\w.-]+", "-", name).strip(".-") or "task"
    return zip_files({f"{directory}/{path}": data for path, data in files.items()})


def build_participant_files(task: Task | Track, splits: Collection[str] | None = None) -> dict[str, bytes]:
    """Return the files by path. Any task but a plain single-label one also gets a sample RUN file."""
    if isinstance(task, Track):
        tasks = {name: Task(_build_task_files(member, splits)) for name, member in task.tasks.items()}
        track = Track.build(task.name, tasks)
        has_tests = all("test" in member.split_names for member in tasks.values())
        return {**track.files, **dict([build_track_sample_run(track)] if has_tests else [])}
    files = _build_task_files(task, splits)
    if task.info.format != FORMAT and "test.csv" in files:
        files[SAMPLE_RUN_PATH] = build_sample_run(task)
    return files


def _build_task_files(task: Task, splits: Collection[str] | None) -> dict[str, bytes]:
    released = read_releasable_splits(task, splits)
    for name, split in released.items():
        if split.labels is not None and f"hidden/{name}.csv" in task.files:
            raise InputError(
                f"{name} is a hidden split, but {name}.csv has a label column. Remove that column."
            )
    released, attachments = rename_attachments(task.info, released, task.files)
    files = Task.build(task.info, released, (), attachments).files
    return {**files, "README.md": DataCard(task.info, released).to_markdown().encode()}
