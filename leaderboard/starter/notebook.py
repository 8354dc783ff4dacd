"""Render the starter notebook. Its code reads the state of the task when it runs, so it stays valid."""

import json
import re
from dataclasses import dataclass
from importlib.resources import files
from string import Template

from leaderboard.starter.wheel import WHEEL_NAME
from scorer.report.escaping import escape_markdown

_CODE_BLOCK = re.compile(r"^```python\n(.*?)^```$", re.DOTALL | re.MULTILINE)
_METADATA = {
    "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
    "language_info": {"name": "python"},
}


@dataclass(frozen=True)
class NotebookSettings:
    site_url: str
    competition: str
    task: str  # the slug of a task or a track
    title: str


def render_notebook(settings: NotebookSettings) -> bytes:
    """Each Python block of cells.md becomes a code cell. Values enter code only as string literals."""
    values = vars(settings) | {"wheel": WHEEL_NAME}
    sources = _CODE_BLOCK.split(files(__package__).joinpath("cells.md").read_text("utf-8"))
    cells: list[dict[str, object]] = []
    for index, source in enumerate(sources):
        is_code = index % 2 == 1
        escape = ascii if is_code else escape_markdown
        text = Template(source.strip()).substitute({name: escape(value) for name, value in values.items()})
        cell: dict[str, object] = {
            "id": f"cell-{index}",
            "cell_type": "markdown",
            "metadata": {},
            "source": text,
        }
        if is_code:
            cells.append(cell | {"cell_type": "code", "execution_count": None, "outputs": []})
        elif text:
            cells.append(cell)
    notebook = {"nbformat": 4, "nbformat_minor": 5, "metadata": _METADATA, "cells": cells}
    return json.dumps(notebook, indent=1).encode()
