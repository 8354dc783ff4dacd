"""Format values for messages. Text from a user's file is always truncated and escaped."""

import re
from collections.abc import Iterable
from itertools import islice

MAX_EXAMPLES = 3
# C0 and C1 controls, line separators, the marks that reverse text direction, and unpaired surrogates.
_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_controls(text: str) -> str:
    r"""Escape control characters, so that ESC becomes `\x1b` and a line break `\n`."""
    return _CONTROL_CHARACTER.sub(lambda match: repr(match[0])[1:-1], text)


def quote_value(value: str, max_length: int = 48) -> str:
    return repr(value if len(value) <= max_length else value[: max_length - 1] + "…")


def format_count(count: int, singular: str, plural: str = "") -> str:
    """`format_count(2, "id is", "ids are")` returns "2 ids are"."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def format_list(values: Iterable[object], max_count: int = 12) -> str:
    """Return "a, b and c". Values after the first `max_count` are only counted."""
    words = list(map(str, values))
    if len(words) > max_count:
        words[max_count:] = [f"{len(words) - max_count:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def take_examples(examples: Iterable[str]) -> tuple[str, ...]:
    return tuple(islice(examples, MAX_EXAMPLES))


def format_column(position: int, name: str | None) -> str:
    return f"column {position} ({quote_value(name)})" if name else f"column {position}"
