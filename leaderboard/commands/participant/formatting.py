"""Format the API's runs, scores and quotas for the terminal."""

from collections.abc import Sequence
from dataclasses import fields
from datetime import datetime

from leaderboard.client.connection import Json
from leaderboard.commands.output import echo_sanitized, format_local_time, print_table
from scorer.messages import format_list
from scorer.report.render.table import Column
from scorer.runs.read_summary import ReadSummary

PART_DESCRIPTIONS = {"all": "the whole split", "public": "the public part", "private": "the private part"}
RUN_COLUMNS = [
    Column("task", "Task"),
    Column("phase", "Phase"),
    Column("number", "Run", "integer"),
    Column("name", "Name"),
    Column("received_at", "Received"),
    Column("score", "Score", "score"),
    Column("part", "Part"),
    Column("state", "State"),
    Column("counts", "Counts"),
]
COUNT_DESCRIPTIONS = {
    "counts": "yes",
    "candidate": "if it is the best",
    "partly": "for some tasks",
    "unanswered": "once answered",
    "no": "no",
}


def format_task_and_phase(record: Json) -> str:
    return f"{record['competition']}/{record['task']}, phase {record['phase']}"


def format_run_state(run: Json) -> str:
    if run["state"] == "replaced":
        return f"replaced by run {run['replaced_by']}"
    if run["state"] == "excluded":
        return f"excluded: {run['excluded_reason']}"
    if run.get("team_status") in ("pending", "disqualified"):
        return f"not counted: the team is {run['team_status']}"
    if run.get("team_status") == "withdrawn":
        return "withdrawn"
    return "chosen" if run["chosen"] else "active"


def build_run_row(run: Json) -> list[object]:
    cells = run | {"received_at": datetime.fromisoformat(run["received_at"]), "state": format_run_state(run)}
    cells["counts"] = COUNT_DESCRIPTIONS.get(run.get("counts", ""))
    return [cells[column.key] for column in RUN_COLUMNS]


def format_runs_left(phase: Json) -> str:
    if phase["runs_used"] is None:
        return "no team"
    remaining = "no limit" if phase["runs_left"] is None else str(phase["runs_left"])
    return remaining if phase["runs_left_today"] is None else f"{remaining}, {phase['runs_left_today']} today"


def format_read_summary(response: Json) -> str:
    """Empty if `response` has no "read" key, as on a Podium 0.1 site."""
    read = response.get("read")
    known_keys = {field.name for field in fields(ReadSummary)}  # a later site may send more
    return str(ReadSummary(**{key: read[key] for key in known_keys & read.keys()})) if read else ""


def format_metric_name(record: Json) -> str:
    """`record` is a run, a board or results. For a track, its score is a mean over "tasks"."""
    is_mean = record.get("tasks") and record["metric"] != "mean"
    return f"mean {record['metric']}" if is_mean else record["metric"]


def list_ranking_notes(ranking: Json) -> list[str]:
    """`ranking` is a board, which has the direction under "metrics", or results."""
    metric = ranking.get("metrics", {}).get(ranking["metric"], ranking)
    notes = [] if metric.get("higher_is_better", True) else ["Lower is better."]
    if ranking.get("categories") and not ranking.get("category"):
        notes.append(f"The categories, for --category: {format_list(ranking['categories'])}.")
    return notes


def format_missing_answers(run: Json, slugs: Sequence[str]) -> str:
    command = f"leaderboard answers {run['number']} --task {run['task']} --phase {run['phase']}"
    return f"{format_list(slugs)} must still be answered. See `{command}`."


def print_matched_tasks(response: Json) -> None:
    """Print what a run or a check read for each task of a track, with the scores that are shown."""
    tasks = response.get("tasks", ())
    has_scores = any(task.get("score") is not None for task in tasks)
    rows = [
        [
            task["task"],
            *([task.get("score")] * has_scores),
            f"{format_read_summary(task)} {task.get('reader_problem') or ''}",
        ]
        for task in tasks
    ]
    if rows:
        columns = [
            Column("task", "Task"),
            *([Column("score", "Score", "score")] * has_scores),
            Column("read", "Matched"),
        ]
        echo_sanitized("")
        print_table("Tasks", columns, rows)


def build_run_fields(run: Json) -> dict[str, str | None]:
    score = "no mean, because tasks were skipped" if run.get("skipped_tasks") else "not shown yet"
    if run["score"] is not None:
        score = f"{format_metric_name(run)} {run['score']:.4f} on {PART_DESCRIPTIONS[run['part']]}"
        score += "" if run.get("higher_is_better", True) else " (lower is better)"
    return {
        "Name": run["name"],
        "Description": " ".join(run["description"].split()),
        "State": "" if format_run_state(run) == "active" else format_run_state(run),
        "Received": format_local_time(datetime.fromisoformat(run["received_at"])),
        "Columns": format_read_summary(run),
        "Warning": run.get("reader_problem"),
        "SHA-256": run["sha256"],
        "Skipped": ", ".join(run.get("skipped_tasks", ())),
        "Score": score,
        "Counts": COUNT_DESCRIPTIONS.get(run.get("counts", "")),
    }


def print_fields(values: dict[str, str | None]) -> None:
    """Print a "Name: value" line for each value that is not empty."""
    echo_sanitized("\n".join(f"  {name + ':':<13}{value}" for name, value in values.items() if value))
