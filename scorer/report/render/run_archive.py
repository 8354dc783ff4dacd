"""Build the archive of run files from which `scorer compare` reproduces the official ranking."""

import hashlib
import re
import shlex
from collections.abc import Mapping

from scorer.report.escaping import escape_markdown
from scorer.report.inputs import Names
from scorer.report.render.breakdown_tables import append_breakdown
from scorer.report.render.ranking_tables import build_ranking_table, build_result_notes, get_name_cells
from scorer.report.render.table import Column, ReportTable
from scorer.report.results.task_result import TaskResult
from scorer.report.roster import ROSTER_COLUMNS

_README = """# {title}: all runs

`runs/` holds each counted run, exactly as it was uploaded. `runs.csv` gives its team and its
SHA-256, which `scorer compare` checks. With the task directory, hidden labels included, as TASK:

    {command} --by-team

prints `ranking.csv`, the official table, and {all_runs_option} it prints `run-ranking.csv`.
Both were made with {signature}.
{notes}"""


def build_archive_files(
    result: TaskResult, names: Names, uploads: Mapping[str, tuple[str, bytes]]
) -> dict[str, bytes]:
    """`uploads` maps each run's key to its file name and content. Only the name's extension is kept."""
    comparison = result.all_runs
    files, rows = {}, []
    team_ids = {team: number for number, team in enumerate(result.best_runs, start=1)}
    official = {run.name for run in result.by_team.runs if not run.baseline}
    overall = result.rankings[""]
    categories = {key: name for name, runs in result.categories.items() for key in runs.counted}
    for number, run in enumerate(comparison.runs, start=1):
        name, content = uploads[run.name]
        extension = re.search(r"(\.(csv|tsv|txt|jsonl?|ndjson|xlsx?|ods|gz|zip))*$", name.lower())
        # Number the files in rank order, because runs with equal predictions are sorted by name.
        path = f"runs/{number:04}{extension[0] if extension else ''}"
        files[path] = content
        run_cells = *get_name_cells(run, names), names.get_run_description(run.name)
        team_id = None if run.baseline else team_ids[result.team_by_run[run.name]]
        baseline, preferred = ("yes" if flag else "no" for flag in (run.baseline, run.name in official))
        category_cells = (
            categories.get(run.name),
            None if run.baseline or run.name in overall.team_by_run else "yes",
        )
        rows.append(
            (
                path,
                *run_cells,
                baseline,
                hashlib.sha256(content).hexdigest(),
                team_id,
                preferred,
                *category_cells,
            )
        )
    roster = ReportTable("runs", "Runs", [Column(key, key) for key in ROSTER_COLUMNS], rows)
    roster = roster.select_columns(range(len(ROSTER_COLUMNS) - (0 if result.categories else 2)))

    arguments = ["scorer", "compare", "TASK", "--teams", "runs.csv", "--format", "csv"]
    arguments += ["--split", result.split, *(["--part", result.part] if result.part else [])]
    # A track whose tasks have different metrics takes them from its directory.
    if all(task.metric == result.metric for task in result.tasks):
        arguments += ["--metric", result.metric]
    for option, value in comparison.settings.items():
        arguments += [f"--{option}", str(value)]
    readme = _README.format(
        title=escape_markdown(result.title),
        command=shlex.join(arguments),
        signature=f"`{comparison.signature}`",
        all_runs_option="without `--by-team`" if comparison.p_values else "with `--all-runs` added",
        notes="".join(f"\n{escape_markdown(note)}\n" for note in build_result_notes(result, names)),
    )
    rankings = {"ranking.csv": overall.by_team, "run-ranking.csv": overall.all_runs}
    for number, (category, ranking) in enumerate(result.rankings.items()):
        if category and ranking.best_runs:
            rankings[f"ranking-category-{number}.csv"] = ranking.by_team
            option = shlex.join(["--category", category])
            readme += f"\nThis option makes it print `ranking-category-{number}.csv`:\n\n    {option}\n"
    tables = {
        path: append_breakdown(build_ranking_table(ranking, names, ""), ranking, result.task_metrics)
        .to_csv()
        .encode()
        for path, ranking in rankings.items()
    }
    return {"README.md": readme.encode(), "runs.csv": roster.to_excel_csv(), **tables, **files}
