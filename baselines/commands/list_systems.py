"""`baselines list`."""

import json

import click

from baselines.registry import SYSTEMS
from baselines.text.step_names import STEPS
from scorer.console import format_table
from scorer.task_types.registry import TASK_TYPE_NAMES


@click.command("list")
@click.option("--steps", is_flag=True, help="List the preprocessing steps instead, in the order they run.")
@click.option("--json", "as_json", is_flag=True, help="Print an object of names and descriptions.")
def list_systems(steps: bool, as_json: bool) -> None:
    """List the systems that `baselines run` can train."""
    entries = STEPS if steps else {name: system.summary for name, system in SYSTEMS.items()}
    rows = [
        [name, text if steps else f"{text} [{_format_task_types(name)}]"] for name, text in entries.items()
    ]
    lines = format_table(rows, "<")
    click.echo(json.dumps(entries, indent=2) if as_json else "\n".join(lines))


def _format_task_types(name: str) -> str:
    task_types = SYSTEMS[name].task_types
    return "all task types" if set(task_types) == set(TASK_TYPE_NAMES) else ", ".join(task_types)
