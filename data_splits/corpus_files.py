"""Make every task of a corpus: from one file, or from a directory or zip with files for each language.

corpora = read_corpora(SourceFile(Path("brighter")), options, label_columns=[])
results = make_corpus_tasks(corpora, options, label_columns=[])
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from data_splits.make import MakeResult
from data_splits.options import MakeOptions
from data_splits.sources.file_names import group_paths_by_task
from data_splits.sources.source_file import SourceFile
from data_splits.stages import find_label_positions, with_split
from data_splits.subtasks import Subtask, make_subtasks, name_subtasks
from scorer.errors import InputError, prefix_errors
from scorer.messages import format_list
from scorer.tables import Table
from scorer.task import Task
from scorer.task_types.registry import get_task_type

MAX_TASKS = 100
_LANGUAGE_CODE = re.compile(r"[a-z]{2,3}(-[a-z]{2,4})?")


@dataclass(frozen=True)
class Corpus:
    """The files of one language or subset, and their tables, by split. `name` is "" for the only one."""

    name: str
    files: Mapping[str, SourceFile]
    tables: Mapping[str, Table]

    @property
    def source_split(self) -> str:
        """The split whose file defines the columns and classes."""
        return "train" if "train" in self.files else "test"

    @property
    def source(self) -> Table:
        return self.tables[self.source_split]


def read_corpora(
    source: SourceFile,
    options: MakeOptions,
    label_columns: Sequence[str],
    held_out: Mapping[str, SourceFile] = {},
) -> list[Corpus]:
    """`held_out` has the dev and test files of a `source` that is a single table."""
    members = source.list_tables()
    if len(members) == 1:
        groups = {"": {"train": next(iter(members.values()))}}
        groups[""] |= {split: _get_only_table(file) for split, file in held_out.items()}
    elif held_out:
        raise InputError(f"{source.name} holds several files, so put the dev and test files in it too.")
    else:
        paths = group_paths_by_task(members)
        _check_layout(paths)
        groups = {name: {split: members[path] for split, path in own.items()} for name, own in paths.items()}
    allow_conll = get_task_type(options.task_type).has_text_offsets
    names = [options.text, options.id, options.group, options.split_column, *label_columns]
    held_out_names = [options.test_text or options.text, options.id, options.test_label, *label_columns]

    def read_file(split: str, file: SourceFile) -> Table:
        return file.read_table(*(names if split == "train" else held_out_names), allow_conll=allow_conll)

    return [
        Corpus(name, files, {split: read_file(split, file) for split, file in files.items()})
        for name, files in groups.items()
    ]


def make_corpus_tasks(
    corpora: Sequence[Corpus],
    options: MakeOptions,
    label_columns: Sequence[str],
    find_followed_tasks: Callable[[Corpus], Sequence[Task]] = lambda corpus: (),
) -> list[MakeResult]:
    """Make a task for each corpus and, unless `label_columns` are classes, for each of those columns."""
    results = []
    for corpus in corpora:
        own_options = options
        if corpus.name:
            own_options = replace(
                options,
                name=corpus.name,
                title=options.title and f"{options.title}: {corpus.name}",
                language=options.language or (corpus.name if _LANGUAGE_CODE.fullmatch(corpus.name) else ""),
            )
        with prefix_errors(corpus.name):
            results += _make_tasks(corpus, own_options, label_columns, find_followed_tasks(corpus))
    return results


def _get_only_table(file: SourceFile) -> SourceFile:
    members = file.list_tables()
    if len(members) > 1:
        raise InputError(f"{file.name} has {len(members)} tables: {format_list(members, 5)}. Give one.")
    return next(iter(members.values()))


def _check_layout(paths: Mapping[str, Mapping[str, str]]) -> None:
    if len(paths) > MAX_TASKS:
        raise InputError(f"The files would make {len(paths):,} tasks; the limit is {MAX_TASKS}.")
    if names := [name for name, own in paths.items() if set(own) == {"dev"}]:
        raise InputError(f"There is only a dev file for {format_list(names, 10)}. Add a train or test file.")
    names = [name for name, own in paths.items() if "test" not in own]
    if 0 < len(names) < len(paths):
        raise InputError(
            f"There is no test file for {format_list(names, 10)}. Give one for every task, or for none."
        )


def _make_tasks(
    corpus: Corpus, options: MakeOptions, label_columns: Sequence[str], like: Sequence[Task]
) -> list[MakeResult]:
    subtasks = [Subtask(options.name, label_columns[0] if len(label_columns) == 1 else label_columns)]
    if len(label_columns) > 1 and not get_task_type(options.task_type).has_class_columns:
        subtasks = name_subtasks(options.name, label_columns)
    directories = {
        "source" if split == corpus.source_split else split: file.list_attachment_directories()
        for split, file in corpus.files.items()
        if options.attachment
    }
    test, dev = corpus.tables.get("test"), corpus.tables.get("dev")
    if corpus.source_split == "test":
        options, test, dev = replace(options, test_share=1), None, None
    results = make_subtasks(
        corpus.source, options, subtasks, test, dev, like=like, attachment_directories=directories
    )
    if corpus.source_split == "test" and "dev" in corpus.files:
        results = [_add_dev_split(result, corpus, options) for result in results]
    if corpus.name:
        note = f"Read {format_list(f'{file.name} as {split}' for split, file in corpus.files.items())}."
        results = [replace(result, notes=[note, *result.notes]) for result in results]
    return results


def _add_dev_split(result: MakeResult, corpus: Corpus, options: MakeOptions) -> MakeResult:
    """A cross-lingual task has dev and test files, but no training data."""
    table, notes = replace(corpus.tables["dev"]), list(result.notes)
    with prefix_errors(corpus.files["dev"].name):
        task = with_split(
            result.task, "dev", table, text="", label=find_label_positions(result.task, table), id=options.id,
            hidden=options.hide_dev, notes=notes,
            attachment_directories=corpus.files["dev"].list_attachment_directories(),
        )  # fmt: skip
    return MakeResult(task, notes)
