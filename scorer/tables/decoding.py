"""Decode bytes to text. The encoding is never guessed."""

import codecs
import re
from collections.abc import Iterable

import webencodings

from scorer.errors import InputError, Problem
from scorer.messages import quote_value
from scorer.tables.table import Table

REPLACEMENT_CHARACTER = "\ufffd"
# Python also registers codecs that are not character sets, such as zlib and punycode.
_CHARACTER_SET = re.compile(r"cp\d|iso|mac|euc|utf-(8|16|32)")
ENCODING_FIX = (
    'Save the file as UTF-8 (in Excel, "CSV UTF-8"), or name its encoding (--encoding), such as windows-1252.'
)


def lookup_encoding(name: str) -> webencodings.Encoding:
    """Return the encoding that browsers or Python know as `name`, or raise InputError."""
    try:
        if encoding := webencodings.lookup(name):
            return encoding
        codec = codecs.lookup(name)
        if _CHARACTER_SET.match(codec.name):
            return webencodings.Encoding(codec.name, codec)
    except LookupError, ValueError:
        pass
    raise InputError(
        f"Unknown encoding {quote_value(name)}. Use a name such as utf-8, windows-1254 or shift_jis."
    )


def decode(data: bytes, encoding: str | None = None, *, replace_invalid_bytes: bool = False) -> str:
    """Decode by the byte-order mark, else by `encoding`, else as UTF-8.

    Invalid bytes raise InputError, or become U+FFFD with `replace_invalid_bytes`.
    """
    errors = "replace" if replace_invalid_bytes else "strict"
    try:
        return webencodings.decode(data, lookup_encoding(encoding or "utf-8"), errors)[0].lstrip("\ufeff")
    except UnicodeDecodeError as error:
        # Single-byte codecs all report their name as "charmap".
        name = encoding if error.encoding == "charmap" else error.encoding
        valid_text = error.object[: error.start].decode(error.encoding, "replace")
        line_number = valid_text.count("\n") + valid_text.count("\r") - valid_text.count("\r\n") + 1
        problem = Problem(
            "invalid_encoding",
            f"The first invalid byte, 0x{error.object[error.start]:02X}, is on line {line_number}.",
            fix=f"{ENCODING_FIX} If the encoding is right and only some bytes are damaged, replace invalid "
            "bytes (--replace-invalid-bytes).",
        )
        raise InputError(f"The file is not valid {name} text.", [problem]) from error


def find_invalid_bytes(table: Table, index: int, rows: Iterable[int]) -> list[Problem]:
    """Report the `rows` in which column `index` has bytes that `replace_invalid_bytes` replaced."""
    values, description = table.columns[index], f"undecodable bytes in {table.format_column_name(index)}"
    rows = [row for row in rows if REPLACEMENT_CHARACTER in values[row]]
    return table.report_rows("invalid_encoding", rows, description, ENCODING_FIX, values=values)
