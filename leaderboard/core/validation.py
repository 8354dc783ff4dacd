"""Validates and normalizes user-entered text for the forms, the API and the commands."""

import re
import sys
import unicodedata

from scorer.errors import InputError

# Control characters, lone surrogates, and bidirectional overrides and isolates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")
_SLUG = re.compile(r"[a-z0-9][a-z0-9_-]{0,59}")


def clean_text(value: str, field_name: str, max_length: int, *, required: bool = False) -> str:
    text = unicodedata.normalize("NFC", _UNPRINTABLE.sub("", value))
    text = re.sub(r"\r\n?", "\n", text).strip()
    if required and not normalize_name(text):
        raise InputError(f"{field_name} is missing.")
    if len(text) > max_length:
        raise InputError(f"{field_name} has {len(text):,} characters; the limit is {max_length:,}.")
    return text


def clean_line(value: str, field_name: str, max_length: int, *, required: bool = True) -> str:
    return clean_text(" ".join(value.split()), field_name, max_length, required=required)


def shorten_line(value: str, max_length: int) -> str:
    """Like `clean_line`, but cut a long value instead of rejecting it."""
    text = clean_line(value, "", sys.maxsize, required=False)
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"


def is_slug(value: str) -> bool:
    return _SLUG.fullmatch(value) is not None


def clean_slug(value: str, field_name: str) -> str:
    if not is_slug(value := value.strip().lower()):
        raise InputError(
            f"{field_name} must be up to 60 letters a-z, digits, hyphens and underscores; got {value!r}."
        )
    return value


def normalize_name(name: str) -> str:
    """Return a comparison key that ignores case, whitespace, width and invisible characters."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(
        character
        for character in folded
        if not character.isspace() and unicodedata.category(character) != "Cf"
    )


def clean_file_name(value: str) -> str:
    """Return the base name of an uploaded file, safe to store and to send in a header."""
    name = " ".join(_UNPRINTABLE.sub("", re.split(r"[\\/]", value)[-1]).split())
    return name[-120:].lstrip(".") or "run"
