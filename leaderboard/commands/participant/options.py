"""Shared options of the participant commands."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import click

from leaderboard.client import Client

site_option = click.option(
    "--site", metavar="URL", help="The site.  [default: PODIUM_SITE, or that of the latest login]"
)
task_option = click.option("--task", metavar="NAME", help="A task or a track. Required if there are several.")
phase_option = click.option("--phase", metavar="NAME", help="[default: the open one, or else the latest]")


def _parse_answers(
    _context: click.Context, _option: click.Parameter, values: Sequence[str]
) -> dict[str, str]:
    answers = {}
    for value in values:
        slug, separator, text = value.partition("=")
        if not separator or slug.strip() in answers:
            raise click.BadParameter(f"Give each question once, as QUESTION=TEXT; got {value!r}.")
        answers[slug.strip()] = text
    return answers


answer_option = click.option(
    "--answer",
    "answers",
    multiple=True,
    callback=_parse_answers,
    metavar="QUESTION=TEXT",
    help="Answer a question, by its short name. Repeat it for several.",
)
category_option = click.option("--category", metavar="NAME", help="Rank only this category's runs.")


def pass_client(command: Callable[..., None]) -> Callable[..., None]:
    """Add --site and --competition, and pass a `client` to the command."""

    @click.option("--competition", metavar="NAME", help="Required if the task name is ambiguous.")
    @site_option
    @functools.wraps(command)
    def call_command(site: str | None, competition: str | None, **options: Any) -> None:
        with Client(site, competition=competition) as client:
            command(client=client, **options)

    return call_command
