"""Factories for the click options of systems. Option names are keys in run records and in the Python API."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)
FILE_PATH = click.Path(dir_okay=False, path_type=Path)


class CommaSeparatedList(click.ParamType):
    name = "list"

    def __init__(self, item_type: click.ParamType, allow_empty: bool = False) -> None:
        self.item_type = item_type
        self.allow_empty = allow_empty

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[Any]:
        parts = value.replace(",", " ").split() if isinstance(value, str) else value
        parts = parts if isinstance(parts, Sequence) else [parts]
        values = list(dict.fromkeys(self.item_type.convert(part, param, ctx) for part in parts))
        if not values and not self.allow_empty:
            self.fail("give at least one value", param, ctx)
        if any(isinstance(item, float) and math.isnan(item) for item in values):
            self.fail("nan is not a number", param, ctx)
        return values


def make_option(names: str, help: str, **settings: Any) -> click.Option:
    """`names` is the flag, optionally followed by a space and the parameter name."""
    return click.Option(names.split(), help=help, show_default=bool(settings.get("default")), **settings)


def make_choice_option(flag: str, choices: str, help: str, default: str = "") -> click.Option:
    """`choices` is separated by spaces. Without `default`, the first one is the default."""
    return make_option(flag, help, type=click.Choice(choices.split()), default=default or choices.split()[0])


def make_count_option(flag: str, help: str, maximum: int | None = None, **settings: Any) -> click.Option:
    return make_option(flag, help, type=click.IntRange(1, maximum), **settings)


def make_grid_option(names: str, title: str, default: str, choices: Sequence[str] = ()) -> click.Option:
    """List the candidates of a grid search: a subset of `choices`, or else positive numbers."""
    item_type = click.Choice(choices) if choices else click.FloatRange(1e-4, 1e4)
    help = f"{title} to choose from{': ' + ', '.join(choices) if choices else ''}."
    return make_option(names, help, type=CommaSeparatedList(item_type), default=default, metavar="A,B")
