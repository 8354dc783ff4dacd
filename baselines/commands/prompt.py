"""`baselines prompt`."""

from pathlib import Path

import click

from baselines.core.options import PATH
from baselines.core.output_files import check_output_file
from baselines.llm.systems import LLM
from scorer.files import write_file_atomically
lazy from baselines.llm.prompts import Prompt
lazy from scorer.task import Task, track


@click.command("prompt")
@click.argument("task_path", type=PATH, metavar="TASK")
@click.option("--out", type=PATH, metavar="FILE", help="Write the prompt file here instead of printing it.")
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def write_prompt(task_path: Path, out: Path | None, force: bool) -> None:
    """Write the llm system's prompt file for a task, to edit it.

    \b
    baselines prompt mold --out prompt.toml
    baselines run llm mold --model NAME --prompt prompt.toml --out run.csv
    """
    task = track.open_task_or_track(task_path)
    infos = [task.info] if isinstance(task, Task) else [member.info for member in task.tasks.values()]
    for info in infos:
        LLM.require_task_type(info)
    text = Prompt.build_default(*infos).to_toml()
    if out:
        check_output_file(out, force)
        write_file_atomically(out.resolve(), text.encode())
    else:
        click.echo(text, nl=False)
