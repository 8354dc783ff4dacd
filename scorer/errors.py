"""The exception that every package raises for input that the user can correct."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    """One reason to reject a file. `kind` is a stable code, and `examples` locates a few occurrences."""

    kind: str
    message: str
    examples: tuple[str, ...] = ()
    fix: str = ""

    def __str__(self) -> str:
        lines = [f"- {self.message}", *(f"    {example}" for example in self.examples)]
        if self.fix:
            lines.append(f"  Fix: {self.fix}")
        return "\n".join(lines)


class InputError(Exception):
    """Invalid input. A command prints it and exits with status 1; the site shows it to the sender."""

    def __init__(self, summary: str, problems: Sequence[Problem] = ()) -> None:
        super().__init__(summary)
        self.summary = summary
        self.problems = tuple(problems)

    def __str__(self) -> str:
        return "\n".join([self.summary, *map(str, self.problems)])


@contextmanager
def prefix_errors(prefix: str) -> Iterator[None]:
    """Prepend `prefix`, usually a file name, to the summary of an InputError raised in the block."""
    try:
        yield
    except InputError as error:
        if not prefix:
            raise
        raise type(error)(f"{prefix}: {error.summary}", error.problems) from error


def reject_if_problems(summary: str, problems: Sequence[Problem]) -> None:
    if problems:
        raise InputError(summary, problems)
