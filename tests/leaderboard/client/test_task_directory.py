"""Downloading again updates a directory, and loses none of the user's data."""

from itertools import count
from pathlib import Path

import pytest

from leaderboard.client.task_directory import MANIFEST_FILE, write_task_directory
from scorer.errors import InputError
from scorer.task.storage import DirectoryFiles, save_files

SETTINGS = {"task.toml": b'name = "toy"'}
FIRST = SETTINGS | {
    "train.csv": b"train 1",
    "dev.csv": b"dev",
    "extra.csv": b"x",
    "attachments/extra/1.png": b"1",
}
SECOND = SETTINGS | {"train.csv": b"train 2", "dev.csv": b"dev", "test.csv": b"test"}
OWN_FILES = {"run.csv": b"run", "model/weights.bin": b"weights"}
DIRECTORY = Path("toy")


def download(files, source="cup/toy"):
    return write_task_directory(files, DIRECTORY, source)


def write_files(files, directory=DIRECTORY):
    for name, content in files.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_bytes(content)


def read_files(directory=DIRECTORY):
    return dict(DirectoryFiles(directory))


def test_an_update_replaces_task_files_removes_stale_ones_and_keeps_the_users():
    assert download(FIRST).is_new
    write_files(OWN_FILES)
    changes = download(SECOND)
    assert read_files() == SECOND | OWN_FILES
    assert not (DIRECTORY / "attachments").exists()
    assert (changes.added, changes.updated, changes.backups) == (["test.csv"], ["train.csv"], {})
    assert changes.removed == ["attachments/extra/1.png", "extra.csv"]
    assert not any(vars(download(SECOND)).values())


def test_edited_stale_and_colliding_files_are_renamed_and_no_backup_is_overwritten():
    download(FIRST)
    write_files({"train.csv": b"cleaned", "extra.csv": b"notes", "test.csv": b"my own split"})
    assert set(download(SECOND).backups) == {"train.csv", "extra.csv", "test.csv"}
    write_files({"train.csv": b"cleaned again"})
    assert download(SECOND).backups == {"train.csv": "train.csv.edited-2"}
    assert read_files() == SECOND | {
        "train.csv.edited": b"cleaned",
        "train.csv.edited-2": b"cleaned again",
        "extra.csv.edited": b"notes",
        "test.csv.edited": b"my own split",
    }


def test_an_update_that_is_interrupted_at_any_step_loses_nothing_and_can_be_repeated(monkeypatch):
    third = SETTINGS | {"train.csv": b"train 3"}
    for step_count in count():
        directory, steps = Path(f"toy-{step_count}"), count()
        write_task_directory(FIRST, directory, "cup/toy")
        write_files(OWN_FILES | {"dev.csv": b"edited"}, directory)

        def interrupt(function, steps=steps, step_count=step_count):
            def call(*arguments, **options):
                if next(steps) == step_count:
                    raise KeyboardInterrupt
                return function(*arguments, **options)

            return call

        with monkeypatch.context() as patch:
            for name in ("rename", "replace", "unlink", "write_bytes"):
                patch.setattr(Path, name, interrupt(getattr(Path, name)))
            try:
                write_task_directory(SECOND, directory, "cup/toy")
                break
            except KeyboardInterrupt:
                pass
        write_task_directory(third, directory, "cup/toy")
        assert read_files(directory) == third | OWN_FILES | {"dev.csv.edited": b"edited"}
    assert step_count > 10


@pytest.mark.parametrize("manifest", [None, b"", b'{"files": 3}'])
def test_a_zip_that_was_unpacked_by_hand_is_updated_without_deleting_anything(manifest):
    save_files(FIRST | ({} if manifest is None else {MANIFEST_FILE: manifest}), DIRECTORY)
    download(SECOND)
    assert read_files() == FIRST | SECOND | {"train.csv.edited": b"train 1"}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (OWN_FILES, "not a download of this task"),
        ({"task.toml": b'name = "other"'}, "not a download of this task"),
        (FIRST | {"hidden/test.csv": b"gold"}, "organizer's copy"),
    ],
)
def test_another_directory_is_rejected_and_unchanged(files, message):
    save_files(files, DIRECTORY)
    with pytest.raises(InputError, match=message):
        download(SECOND)
    assert read_files() == files


def test_another_competitions_download_is_rejected():
    download(FIRST)
    with pytest.raises(InputError, match="holds 'cup/toy', not 'other/toy'"):
        download(SECOND, "other/toy")
    assert read_files() == FIRST
