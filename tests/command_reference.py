"""Generate docs/commands.md from each command's --help: `make docs`."""

import inspect
from pkgutil import resolve_name

import click

PROGRAMS = {
    "scorer": "scorer",
    "data-splits": "data_splits",
    "baselines": "baselines",
    "leaderboard": "leaderboard",
}
INTRODUCTION = """\
# Commands

Generated from `--help` by `make docs`. Each program also runs as `python -m PACKAGE`. Results go to standard
output and progress to standard error. The exit status is 0 on success, 1 for bad input and 2 for wrong usage.
"""


def iter_sections(command, name, parent=None):
    context = click.Context(
        command, parent, name, terminal_width=110, max_content_width=110, help_option_names=[]
    )
    if isinstance(command, click.Group):
        if parent is None:
            yield f"## {name}\n\n{inspect.cleandoc(command.help)}\n"
        for child in command.list_commands(context):
            yield from iter_sections(command.get_command(context, child), child, context)
    else:
        yield f"### {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"


def render_reference():
    parts = [INTRODUCTION]
    for program, package in PROGRAMS.items():
        parts += iter_sections(resolve_name(f"{package}.cli:main"), program)
    return "\n".join(parts)


if __name__ == "__main__":
    print(render_reference(), end="")
