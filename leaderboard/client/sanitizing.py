"""Escape the characters with which untrusted text could control a terminal."""

import re

# Control characters other than the newline, surrogates, and bidirectional overrides.
_UNSAFE_CHARACTERS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


def sanitize_text(text: str) -> str:
    """Replace unsafe characters with \\uXXXX escapes, so that JSON stays valid and equivalent."""
    return _UNSAFE_CHARACTERS.sub(lambda match: f"\\u{ord(match[0]):04x}", text.replace("\t", "    "))
