"""The systems table: what teams wrote about their runs, and their answers to the organizers' questions."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from scorer.report.inputs import Names
from scorer.report.render.ranking_tables import NAME_COLUMNS, format_caption
from scorer.report.render.table import Column, ReportTable
from scorer.report.results.task_result import TaskResult

# Longer answers do not fit a table cell, and are printed as paragraphs.
_MAX_CELL_LENGTH = 120
# The `description` of a baseline's run record, which older baselines have in place of its `summary`.
_SETTINGS_LIST = re.compile(r"([\w+-]+)(?::.*)?; seed (\d+); [^;]*; \d+\.\d s")


class System(NamedTuple):
    run_name: str
    category: str
    answers: tuple[str, ...]  # one for each of `Names.questions`
    description: str


def list_systems(result: TaskResult, names: Names) -> dict[str, list[System]]:
    """Map each team, best first, to its runs that have a description or answers. Baselines are last, as "".

    Only official runs have their answers listed. The runs of one upload to a track are one system.
    """
    systems: dict[str, dict[System, None]] = {team: {} for team in [*result.teams, ""]}
    for ranking in result.results:
        for team, system in _generate_systems(ranking, names):
            systems.setdefault(team, {})[system] = None
    return {team: list(runs) for team, runs in systems.items()}


def _generate_systems(result: TaskResult, names: Names) -> Iterator[tuple[str, System]]:
    official_keys = {run.name for run in result.by_team.runs}
    categories = {key: name for name, runs in result.categories.items() if name for key in runs.counted}
    for run in result.all_runs.runs:
        answers = names.get_answers(run.name) if run.name in official_keys else {}
        description = names.get_run_description(run.name).strip()
        system = System(
            names.get_run_name(run.name),
            categories.get(run.name, ""),
            tuple(answers.get(question, "") for question in names.questions),
            _describe_baseline(description) if run.baseline else description,
        )
        if system.description or any(system.answers):
            yield result.team_by_run.get(run.name, ""), system


def _describe_baseline(description: str) -> str:
    match = _SETTINGS_LIST.fullmatch(description)
    return f"Podium's {match[1]} reference system, run with seed {match[2]}." if match else description


def build_systems_table(result: TaskResult, names: Names) -> ReportTable:
    """A team's own description has a row without a run or, if there are questions, joins its first run's."""
    rows: list[tuple[str, ...]] = []
    for team, systems in list_systems(result, names).items():
        if description := names.team_descriptions.get(team, "").strip():
            first = (
                systems.pop(0)
                if systems and names.questions
                else System("", "", ("",) * len(names.questions), "")
            )
            systems.insert(0, first._replace(description=f"{description}\n{first.description}".strip()))
        label = names.get_team_name(team) if team else "Baseline"
        rows += [(label, run.run_name, run.category, *run.answers, run.description) for run in systems]
    columns = [*NAME_COLUMNS, Column("category", "Category")]
    for index, question in enumerate(names.questions, start=len(columns)):
        is_long = any(len(row[index]) > _MAX_CELL_LENGTH for row in rows)
        columns.append(Column(f"answer_{question}", question, "prose" if is_long else "text"))
    columns.append(Column("description", "Description", "prose"))
    title = format_caption(result, "System descriptions")
    table = ReportTable("systems", title, columns, rows, key_column_count=2)
    return table.select_columns([index for index in range(len(columns)) if index != 2 or result.categories])
