"""Match each phase's reference files to the same subtask in the other phases."""

import posixpath
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

from leaderboard.codabench.bundle import Bundle
from leaderboard.codabench.data_files import MAX_FILE_COUNT, DataFile, select_data_paths
from leaderboard.codabench.definition import Definition, PhaseEntry, TaskEntry
from leaderboard.codabench.metrics import MAX_SOURCE_BYTES
from leaderboard.codabench.names import (
    DEVELOPMENT_WORDS,
    EVALUATION_WORDS,
    GOLD_WORDS,
    build_slug,
    list_subtask_words,
    split_words,
)
from leaderboard.codabench.report import ImportReport
from scorer.errors import InputError
from scorer.messages import format_list, quote_value
from scorer.tables.column_roles import narrow_columns
from scorer.tables.limits import LimitExceededError


@dataclass(frozen=True)
class Reference:
    file: DataFile
    task: TaskEntry
    phase: PhaseEntry


class BundleData:
    """Reads each data file once."""

    def __init__(
        self, bundle: Bundle, definition: Definition, report: ImportReport, phases: Sequence[PhaseEntry]
    ) -> None:
        self.bundle, self.definition, self.report, self.phases = bundle, definition, report, phases
        self._tasks = [task for phase in phases for task in definition.list_tasks(phase)]
        self._files: dict[str, DataFile] = {}

    def select_phases(self, phases: Sequence[PhaseEntry]) -> BundleData:
        """Return a view that takes public data, inputs and programs only from `phases`."""
        data = BundleData(self.bundle, self.definition, self.report, phases)
        data._files = self._files
        return data

    def list_files(self, *paths: str) -> list[DataFile]:
        files = {}
        for path in filter(None, paths):
            with self.report.skip_on_error(quote_value(path)):
                contents = self.bundle.read_directory(path)
                for name in select_data_paths(contents):
                    files[name] = self._files.setdefault(name, DataFile(name, contents[name]))
                    if len(self._files) > MAX_FILE_COUNT:
                        raise LimitExceededError(f"The bundle has more than {MAX_FILE_COUNT} data files.")
        return list(files.values())

    def list_participant_files(self, *paths: str) -> list[DataFile]:
        """List the files in `paths`, except any copy of a reference file."""
        return [
            file for file in self.list_files(*dict.fromkeys(paths)) if file.content not in self._references
        ]

    @cached_property
    def _references(self) -> set[bytes]:
        return {
            file.content for file in self.list_files(*(task.reference_data for task in self.definition.tasks))
        }

    @cached_property
    def public_files(self) -> list[DataFile]:
        """The public data and starting kits of all phases."""
        paths = [path for phase in self.phases for path in (phase.public_data, phase.starting_kit)]
        return self.list_participant_files(*paths)

    @cached_property
    def training_files(self) -> list[DataFile]:
        inputs = self.list_participant_files(*(task.input_data for task in self._tasks))
        return [file for file in (*self.public_files, *inputs) if file.is_training_data]

    def list_text_candidates(self, reference: Reference, split: str) -> list[list[DataFile]]:
        """Return the files that may have the texts of `reference`, in groups by preference.

        Equal ids prove little, since every split may be numbered from 1. So a file must belong to the same
        task or phase, or be named after the same split.
        """
        phase, inputs = reference.phase, self.list_participant_files(reference.task.input_data)
        return [
            [file for file in inputs if file.split_name == split],
            [file for file in self.public_files if file.split_name == split],
            [file for file in inputs if not file.is_training_data and not self._is_shared_input(file)],
            [
                file
                for file in self.list_participant_files(phase.public_data, phase.starting_kit)
                if not file.split_name
            ],
        ]

    def _is_shared_input(self, file: DataFile) -> bool:
        """Whether `file` is named after one split, and is the input of tasks with different references."""
        tasks = [task for task in self.definition.tasks if file in self.list_files(task.input_data)]
        return bool(file.split_name) and len({task.reference_data for task in tasks}) > 1

    def list_scoring_sources(self) -> list[bytes]:
        sources = []
        for path in dict.fromkeys(task.scoring_program for task in self._tasks if task.scoring_program):
            with self.report.skip_on_error(quote_value(path)):
                files = self.bundle.read_directory(path).items()
                sources += [content[:MAX_SOURCE_BYTES] for name, content in files if name.endswith(".py")]
        return sources

    def list_references(self, phase: PhaseEntry) -> dict[str, Reference]:
        """By subtask: the words that tell a file from the phase's other files. It is "" for an only file."""
        tasks, references = self.definition.list_tasks(phase), dict[str, Reference]()
        for task in tasks:
            files = []
            with self.report.skip_on_error(f"The task {quote_value(task.name or str(task.index))}"):
                files = self._select_phase_files(phase, self._list_reference_files(task))
            for file, file_words in zip(files, _list_file_words(files), strict=True):
                words = dict.fromkeys(
                    [*(list_subtask_words(task.name) if len(tasks) > 1 else ()), *file_words]
                )
                is_only = len(tasks) == len(files) == 1
                key = "" if is_only else build_slug(" ".join(words), "subtask", references)
                references[key] = Reference(file, task, phase)
        return references

    def _select_phase_files(self, phase: PhaseEntry, files: Sequence[DataFile]) -> list[DataFile]:
        """One directory may hold a subtask's files for several splits, or its texts beside its labels."""
        groups: dict[tuple[str, ...], list[int]] = {}
        for index, words in enumerate(_list_file_words(files)):
            groups.setdefault(tuple(words), []).append(index)
        is_development = DEVELOPMENT_WORDS & set(split_words(phase.name))
        split_names = DEVELOPMENT_WORDS if is_development else EVALUATION_WORDS
        file_words = [set(split_words(path)) for path in _list_relative_paths(files)]
        indices = [
            index
            for group in groups.values()
            for index in narrow_columns(
                group,
                lambda index: not files[index].is_training_data,
                lambda index: file_words[index] & split_names,
                lambda index: file_words[index] & GOLD_WORDS,
            )
        ]
        if unused := [file.path for index, file in enumerate(files) if index not in indices]:
            self.report.add_attention(f"{phase.name} does not use the reference files {format_list(unused)}.")
        return [files[index] for index in indices]

    def _list_reference_files(self, task: TaskEntry) -> list[DataFile]:
        if task.key and not task.reference_data:
            raise InputError("It is stored on Codabench, and the bundle has only its key.")
        if not task.reference_data:
            raise InputError("It has no reference data.")
        self.bundle.read_directory(task.reference_data)
        if not (files := self.list_files(task.reference_data)):
            raise InputError(f"{quote_value(task.reference_data)} has no table, such as CSV, TSV or JSON.")
        return files


def _list_relative_paths(files: Sequence[DataFile]) -> list[str]:
    """Without their common directory and their suffix. An only file has the empty path."""
    if len(files) < 2:
        return [""] * len(files)
    root = posixpath.commonpath([file.path for file in files])
    return [posixpath.splitext(file.path.removeprefix(root))[0] for file in files]


def _list_file_words(files: Sequence[DataFile]) -> list[list[str]]:
    return [list_subtask_words(path) for path in _list_relative_paths(files)]


def get_data_key(tasks: Sequence[TaskEntry], references: dict[str, Reference]) -> Hashable:
    """Equal for phases with the same reference data. An export repeats a task under another index."""
    return frozenset(each.file.content for each in references.values()) or frozenset(
        task.reference_data or task.key or task.index for task in tasks
    )
