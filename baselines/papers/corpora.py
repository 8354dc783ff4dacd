"""Load a paper's corpus as a catalogue task."""

from pathlib import Path

from data_splits.catalogue import fingerprint, get_task
from data_splits.catalogue.entries import read_catalogue
from scorer.errors import InputError
from scorer.task import Task


def load_corpus_task(name: str, source: Path | None) -> Task:
    """Read `source`, or its subdirectory that is named after the corpus (olid for olid-a)."""
    if source is None:
        return get_task(name)
    paths = [path for path in source.iterdir() if f"{name}-".startswith(f"{path.name.lower()}-")]
    directory = max(filter(Path.is_dir, paths), key=lambda path: len(path.name), default=source)
    if (directory / "task.toml").exists():
        raise InputError(
            f"{directory} is a task directory, whose hidden labels `baselines` never opens. Give --from the "
            "corpus's original files, or use `baselines run` and then `scorer score`."
        )
    return get_task(name, directory)


def is_known_release(name: str, task: Task) -> bool:
    entry = read_catalogue()[name]
    return entry.fingerprint in ("", fingerprint(task, entry))
