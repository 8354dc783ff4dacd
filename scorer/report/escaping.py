"""Escape user-supplied text for single-line output, Markdown and spreadsheets."""

import re

# Whitespace, control characters, bidirectional overrides, surrogates and noncharacters.
_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]+")
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[-+=@＝＋－＠])")


def to_single_line(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text).strip()


def escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~#$]", r"\\\g<0>", to_single_line(text))


def escape_formula(text: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    return text.removeprefix("'") if _FORMULA.match(text) else text
