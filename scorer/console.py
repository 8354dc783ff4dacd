"""Shared command-line code: lazily imported subcommands, error handling and text tables."""

import io
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import click
lazy from rich.cells import cell_len

from scorer.errors import InputError
from scorer.messages import escape_controls
from scorer.repeated_options import reject_repeated_options
from scorer.version import __version__


class LazyGroup(click.Group):
    """A group that imports only the subcommand being run.

    Each loader returns a command that its module imports with `lazy from`: `{"score": lambda: score}`.
    """

    def __init__(self, name: str, help: str, loaders: Mapping[str, Callable[[], click.Command]]) -> None:
        super().__init__(name, help=help, context_settings={"help_option_names": ["-h", "--help"]})
        self.loaders = loaders
        click.version_option(__version__, prog_name="Podium")(self)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.loaders)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        loader = self.loaders.get(cmd_name)
        return loader() if loader else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, command_args = super().resolve_command(ctx, args)
        if command is not None:
            reject_repeated_options(click.Context(command, ctx, name), command_args)
        return name, command, command_args

    def invoke(self, ctx: click.Context) -> Any:
        # The code page of a redirected stream may not encode Sinhala or Devanagari.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException("\n".join(map(escape_controls, str(error).split("\n")))) from error
        except BrokenPipeError:
            raise  # click exits silently when the reader closes the pipe
        except OSError as error:
            prefix = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(escape_controls(f"{prefix}{error.strerror or error}")) from error


def format_table(
    rows: Sequence[Sequence[str]], alignments: str, *, header_rule: bool = False, borders: bool = False
) -> list[str]:
    """Return the lines of a text table, with cells padded to their width in a terminal.

    `alignments` has "<" or ">" for each column; its last character applies to any further columns.
    `header_rule` underlines the first row, and `borders` separates the cells with Markdown's pipes.
    """
    widths = [max(map(_get_display_width, column)) for column in zip(*rows, strict=True)]
    alignments = alignments.ljust(len(widths), alignments[-1])
    if header_rule:
        rows = [*rows[:1], ["-" * width for width in widths], *rows[1:]]
    lines = []
    for row in rows:
        cells = []
        for cell, width, alignment in zip(row, widths, alignments, strict=False):
            padding = " " * (width - _get_display_width(cell))
            cells.append(cell + padding if alignment == "<" else padding + cell)
        lines.append(f"| {' | '.join(cells)} |" if borders else "  ".join(cells).rstrip())
    return lines


def _get_display_width(text: str) -> int:
    # ASCII text avoids the start-up cost of importing rich.
    return len(text) if text.isascii() else cell_len(text)
