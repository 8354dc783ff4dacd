"""Shared arguments and options of the `manage` commands, and parsers for their files and times."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import reduce
from pathlib import Path
from typing import Any

import click

from leaderboard.client.run_files import read_file_bytes
from leaderboard.core import clock
from scorer.errors import InputError, prefix_errors
lazy from scorer.tables.sources import decode

task_argument = click.argument("task")
phase_argument = click.argument("phase")
zone_option = click.option(
    "--zone", default="UTC", show_default=True, help="The time zone: AoE, or a name like Asia/Colombo."
)
override_option = click.option(
    "--override",
    default="",
    metavar="REASON",
    help="Continue although the leak check fails. The reason is logged, and published with the results.",
)
yes_option = click.confirmation_option(
    prompt="This cannot be undone. Continue?", help="Do not ask for confirmation."
)


def combine_options(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return one decorator that applies all of `options`."""
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


def read_file_text(path: Path) -> str:
    content = read_file_bytes(path)
    with prefix_errors(str(path)):
        return decode(content)


def parse_timestamp(text: str, zone: str) -> datetime:
    """Reject a date without a time: as a deadline it could mean the start or the end of that day."""
    if text == "now":
        return clock.now()
    try:
        if not re.match(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d", text):
            raise ValueError(text)
        parsed = datetime.fromisoformat(text)
    except ValueError as error:
        raise InputError(f"{text!r} is not a time. Use the format '2030-05-31 23:59', or now.") from error
    if offset := parsed.utcoffset():
        return clock.convert_to_utc("UTC", parsed.replace(tzinfo=None)) - offset
    return clock.convert_to_utc("UTC" if parsed.tzinfo else zone, parsed.replace(tzinfo=None))
