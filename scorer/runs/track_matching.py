"""Match one upload to the tasks of a track.

The upload may have a column for each task, the rows of several tasks in one table, or a table for each task.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from scorer.errors import InputError, Problem, prefix_errors, reject_if_problems
from scorer.messages import format_list, quote_value
from scorer.runs import track_skipping
from scorer.runs.matching import Run
from scorer.runs.priorities import TablePriority
from scorer.runs.run import match_run
from scorer.runs.track_tables import TrackIndex, TrackTable, can_name_predictions
from scorer.tables import Limits, Table, find_tables
from scorer.tables.reader import get_source_name
from scorer.tables.sources import FileSource
from scorer.task.items import Items
from scorer.task.subtask_names import get_qualifiers


def read_track_run(
    source: FileSource,
    tasks: Mapping[str, Items],
    *,
    name: str = "",
    limits: Limits | None = None,
    encoding: str | None = None,
    allow_skipping: bool = False,
) -> dict[str, Run]:
    """Return a Run for each of `tasks`, or raise an InputError with the problems of all tasks.

    With `allow_skipping`, the result omits the tasks that nothing in `source` refers to. A task that is
    present but invalid is still an error, and so are predictions that match no task.
    """
    reader, name = TrackReader(tasks), get_source_name(source, name)
    with prefix_errors(name):
        tables = reader.find_tables(source, limits, encoding)
        return reader.match_entered_tasks(tables, name) if allow_skipping else reader.match_tasks(tables)


def match_track_run(
    tables: Iterable[Table], tasks: Mapping[str, Items], *, allow_skipping: bool = False
) -> dict[str, Run]:
    reader = TrackReader(tasks)
    return reader.match_entered_tasks(list(tables)) if allow_skipping else reader.match_tasks(list(tables))


class TrackReader:
    """Reuse one instance for many uploads: its lookup tables are built once, and threads may share it."""

    def __init__(self, tasks: Mapping[str, Items]) -> None:
        self.tasks = tasks
        self._index = TrackIndex(tasks)
        self._named_items: dict[tuple[str, str], Items] = {}

    def find_tables(
        self, source: FileSource, limits: Limits | None = None, encoding: str | None = None
    ) -> list[Table]:
        if limits is None:
            limits = Limits.for_upload(sum(map(len, self.tasks.values())))
            limits = replace(limits, tables=limits.tables + 2 * len(self.tasks))
        allow_conll = any(items.task_type.has_text_offsets for items in self.tasks.values())
        return find_tables(source, limits, encoding, replace_invalid_bytes=True, allow_conll=allow_conll)

    def match_tasks(self, tables: Sequence[Table]) -> dict[str, Run]:
        """Return a Run for every task."""
        return self._match(self._wrap_tables(tables), self.tasks)

    def match_task(self, tables: Sequence[Table], name: str) -> Run:
        """Return the run of one task, from an upload that was accepted before."""
        uploads = self._wrap_tables(tables)
        return self._match_task(self._select_tables(uploads, name), name, self.tasks)

    def match_entered_tasks(self, tables: Sequence[Table], file_name: str = "") -> dict[str, Run]:
        """Return a Run for each task that `tables` refer to. If they refer to none, `file_name` may."""
        uploads = self._wrap_tables(tables)
        tasks_by_upload = {upload: track_skipping.find_entered_tasks(upload) for upload in uploads}
        if len(uploads) == 1 and (task := self._index.find_named_task(file_name.rpartition("/")[2])):
            tasks_by_upload[uploads[0]] = tasks_by_upload[uploads[0]] or {task}
        entered = [name for name in self.tasks if any(name in tasks for tasks in tasks_by_upload.values())]
        if len(entered) == len(self.tasks):
            return self._match(uploads, entered)
        summary = "The run was rejected, because a task could be skipped by mistake."
        unmatched = [upload for upload, tasks in tasks_by_upload.items() if not tasks]
        reject_if_problems(summary, list(track_skipping.find_unmatched_tables(unmatched, self._index)))
        runs = self._match(uploads, entered or self.tasks)
        skipped = [name for name in self.tasks if name not in runs]
        problems: list[Problem] = []
        for upload in uploads:
            own_runs = {name: run for name, run in runs.items() if upload.is_source_of(run.read)}
            if any(self._index.find_column_task(run.read.prediction_column) for run in own_runs.values()):
                problems += track_skipping.find_unmatched_columns(upload, own_runs, skipped)
        reject_if_problems(summary, problems)
        return runs

    def _wrap_tables(self, tables: Sequence[Table]) -> list[TrackTable]:
        if all(table.is_blank for table in tables):
            raise InputError("The file is empty.")
        return [TrackTable(table, self._index) for table in tables]

    def _match(self, uploads: Sequence[TrackTable], names: Collection[str]) -> dict[str, Run]:
        runs: dict[str, Run] = {}
        problems: dict[str, Sequence[Problem]] = {}
        for name in names:
            candidates = self._select_tables(uploads, name)
            try:
                runs[name] = self._match_task(candidates, name, names)
            except InputError as error:
                fix = "Send predictions for every task of the track." * (len(names) == len(self.tasks))
                causes = error.problems or [Problem("missing_task", error.summary, fix=fix)]
                tables = [candidate.table for candidate in candidates]
                problems[name] = [self._reword_problem(problem, tables) for problem in causes]
        if problems := problems | self._find_confused_tasks(uploads, runs):
            names_by_problem = defaultdict(list)
            for name, task_problems in problems.items():
                for problem in task_problems:
                    names_by_problem[problem].append(name)
            raise InputError(
                f"The run was rejected for {len(problems)} of the track's {len(self.tasks)} tasks.",
                [
                    replace(problem, message=f"{', '.join(tasks)}: {problem.message}")
                    for problem, tasks in names_by_problem.items()
                ],
            )
        return runs

    def _match_task(self, candidates: Sequence[TrackTable], name: str, entered: Collection[str]) -> Run:
        if not candidates:
            raise InputError("The archive or workbook has no table for this task.")
        own_rows = [self._select_rows(candidate, name, entered) for candidate in candidates]
        return match_run(own_rows, self._add_track_names(name, own_rows))

    def _find_confused_tasks(
        self, uploads: Sequence[TrackTable], runs: Mapping[str, Run]
    ) -> dict[str, Sequence[Problem]]:
        """Report the tasks whose valid predictions may be meant for another task with the same ids."""
        index, messages = self._index, {}
        sources = {
            name: next(each for each in uploads if each.is_source_of(run.read)) for name, run in runs.items()
        }
        # Where files are named for tasks, a file with another name is not the task that is left over.
        for name, run in runs.items() if any(upload.owner for upload in uploads) else ():
            is_named = name in (sources[name].owner, index.find_column_task(run.read.prediction_column))
            if not is_named and sources[name].row_tasks is None and index.share_items(name):
                table_name = quote_value(run.read.table or "")
                messages[name] = (
                    f"The archive or workbook has no table named for this task, only {table_name}."
                )
        for first, second in combinations(runs, 2):
            read = runs[first].read
            if (
                read == runs[second].read
                and sources[first].row_tasks is None
                and index.share_items(first, second)
            ):
                message = f"Its predictions cannot be told apart from those of {quote_value(first)}. {read}"
                messages.setdefault(second, message)
        return {
            name: [Problem("missing_task", text, fix=self._format_naming_fix())]
            for name, text in messages.items()
        }

    def _format_naming_fix(self) -> str:
        return f"Give each task its own column or file, named {format_list(map(quote_value, self.tasks))}."

    def _reword_problem(self, problem: Problem, tables: Sequence[Table]) -> Problem:
        """In a track, the other tasks' columns belong in the file."""
        if problem.kind == "other_subtask":
            message = "The file has no column for this task; its predictions are named for another subtask."
            return replace(problem, message=message, fix=self._format_naming_fix())
        if problem.kind == "conflicting_ids" and any(map(self._index.share_items, self.tasks)):
            fix = (
                "If the rows belong to different tasks, add a column of task names, "
                "or send a file for each task."
            )
            return replace(problem, fix=fix)
        if problem.kind == "no_rows" and any(tables):
            return replace(problem, message="No row has this task's name in the column of task names.")
        if problem.kind == "two_label_columns" and not any(table.header for table in tables):
            names = format_list(map(quote_value, self.tasks))
            return replace(problem, fix=f"Add a header that names the tasks: {names}.")
        return problem

    def _select_tables(self, uploads: Sequence[TrackTable], name: str) -> list[TrackTable]:
        """Return the tables that could hold task `name`."""
        own_priorities = [upload.get_priority(name) for upload in uploads if upload.owner == name]
        has_own_table = max(own_priorities, default=TablePriority.UNUSED) >= TablePriority.UNNAMED
        min_priority = TablePriority.PREDICTION if has_own_table else TablePriority.UNUSED
        return [
            upload
            for upload in uploads
            if upload.owner == name or (upload.owner is None and upload.get_priority(name) >= min_priority)
        ]

    def _select_rows(self, upload: TrackTable, name: str, entered: Collection[str]) -> Table:
        """Return a copy of the table without the rows that belong only to other `entered` tasks."""
        table, items, keep = upload.table, self.tasks[name], None
        if upload.row_tasks is not None:
            keep = upload.row_tasks == name
        elif items.has_ids and len(table) not in (0, len(items)) and (is_own := upload.find_rows(name)).any():
            keep = is_own | ~upload.find_any_rows(entered)
        copy = replace(
            table,
            header=table.header and list(table.header),
            columns=list(table.columns),
            leading_rows=list(table.leading_rows),
        )
        if keep is not None:
            copy.keep_rows(np.flatnonzero(keep).tolist())
        return copy

    def _add_track_names(self, name: str, tables: Sequence[Table]) -> Items:
        """Make the other tasks siblings of task `name`, so that their columns are never read for it."""
        items, names = self.tasks[name], self._index.names
        headers = {get_qualifiers(column) for table in tables for column in table.header or ()}
        own_name = name if get_qualifiers(name) in headers else names[name][-1]
        own_name = own_name if can_name_predictions(own_name) else items.label_column
        if (name, own_name) not in self._named_items:
            other_names = [key for other, keys in names.items() if other != name for key in keys]
            keys = dict.fromkeys([*other_names, *items.sibling_columns])
            siblings = tuple(key for key in keys if key not in names[name] and can_name_predictions(key))
            self._named_items[name, own_name] = replace(
                items, label_column=own_name, sibling_columns=siblings
            )
        return self._named_items[name, own_name]
