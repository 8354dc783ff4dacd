"""The `scorer check` command."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from scorer import api
from scorer.commands.options import PATH, by_order_option, encoding_option, json_option, split_option
from scorer.errors import InputError
from scorer.messages import escape_controls, format_count, format_list, quote_value


@click.command()
@click.argument("task", type=PATH)
@click.argument("run", type=PATH)
@split_option
@by_order_option
@encoding_option
@click.option("--allow-skipping", is_flag=True, help="Accept a run that omits some tasks of a track.")
@json_option
def check(
    *,
    task: Path,
    run: Path,
    split: str,
    by_order: bool,
    encoding: str | None,
    allow_skipping: bool,
    as_json: bool,
) -> None:
    """Check whether the site would accept RUN for TASK, a task or track directory or its zip.

    It needs no gold labels, so it works on the participants' copy. Exits 1 if the run would be rejected.
    """
    try:
        summary = api.check(
            task, run, split=split, by_order=by_order, encoding=encoding, allow_skipping=allow_skipping
        )
    except InputError as error:
        if as_json:
            problems = [asdict(problem) for problem in error.problems]
            click.echo(json.dumps({"valid": False, "summary": error.summary, "problems": problems}))
        raise
    if summary.read:
        click.echo(json.dumps(_serialize_summary(summary)) if as_json else _format_summary(summary, split))
    elif as_json:
        tasks = {name: _serialize_summary(task_summary) for name, task_summary in summary.items()}
        click.echo(json.dumps({"valid": True, "tasks": tasks}))
    else:
        for name, task_summary in summary.items():
            click.echo(f"{escape_controls(name)}: {_format_summary(task_summary, split)}")


def _serialize_summary(summary: api.RunSummary) -> dict[str, Any]:
    read = summary.read and summary.read.as_dict()
    return {"valid": True, "items": summary.item_count, "predicted": summary, "read": read}


def _format_summary(summary: api.RunSummary, split: str) -> str:
    values = format_list(
        f"{value:,} {quote_value(name)}" if isinstance(value, int) else f"{escape_controls(name)} {value:.4g}"
        for name, value in summary.items()
    )
    items = format_count(summary.item_count, "item")
    return f"The run is valid: it labels all {items} of {split}, with {values}.\n{summary.read}"
