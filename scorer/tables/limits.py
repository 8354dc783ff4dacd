"""Size limits for input files."""

from dataclasses import dataclass

from scorer.errors import InputError

MIB = 2**20


@dataclass(frozen=True)
class Limits:
    """The defaults suit corpora and gold files; `for_upload` returns the lower limits for runs."""

    file_bytes: int = 1024 * MIB
    unpacked_bytes: int = 1024 * MIB
    rows: int = 5_000_000
    columns: int = 5_000
    cells: int = 120_000_000
    field_characters: int = 1_000_000
    nesting: int = 32
    tables: int = 100
    entries: int = 200_000  # of an archive; a task has one for each attachment

    @classmethod
    def for_upload(cls, item_count: int) -> Limits:
        """Allow for a run that also has each item's text and a probability for each of 100 classes."""
        size = min(cls.file_bytes, 16 * MIB + 4096 * item_count)
        return cls(
            file_bytes=size,
            unpacked_bytes=size,
            rows=min(cls.rows, 100_000 + 3 * item_count),
            cells=min(cls.cells, 1_000_000 + 250 * item_count),
            entries=10_000,
        )

    def check(self, **amounts: int) -> None:
        """Raise LimitExceededError if an amount exceeds the limit of the same name: `check(rows=12)`."""
        for name, amount in amounts.items():
            if amount > (limit := getattr(self, name)):
                raise LimitExceededError(_LIMIT_MESSAGES[name].format(limit=limit, mebibytes=limit / MIB))


class LimitExceededError(InputError):
    """Input exceeds a limit. Unlike another error in an archive member, it aborts the whole read."""


_LIMIT_MESSAGES = {
    "file_bytes": "The file is larger than the limit of {mebibytes:,.0f} MiB.",
    "unpacked_bytes": "Unpacked, the file is larger than the limit of {mebibytes:,.0f} MiB.",
    "rows": "The file has more rows than the limit of {limit:,}.",
    "columns": "The file has more columns than the limit of {limit:,}.",
    "cells": "The file has more cells than the limit of {limit:,}.",
    "field_characters": "A field is longer than the limit of {limit:,} characters.",
    "nesting": "The JSON is nested deeper than the limit of {limit} levels.",
    "entries": "The archive has more entries than the limit of {limit:,}.",
    "tables": "The file holds more files or sheets than the limit of {limit}.",
}
