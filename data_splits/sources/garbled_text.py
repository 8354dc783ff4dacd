"""Detect texts that a wrong encoding or a spreadsheet has corrupted."""

import re

# Four consecutive UTF-8 characters decoded as Windows-1252, where Cyrillic looks like "Ð´Ð°".
_TRAILING_BYTE = "[\x80-\xbf" + bytes(range(0x80, 0xA0)).decode("cp1252", "replace") + "]"
_MOJIBAKE = re.compile(f"(?:[\xc2-\xef]{_TRAILING_BYTE}{{1,2}}){{4}}")


def is_garbled(text: str) -> bool:
    """A code page writes `?` for a character that it lacks. Excel parses a leading `-` as a formula."""
    if not text.isascii() and _MOJIBAKE.search(text, 0, 60):
        return True
    if "??" not in text and "\ufffd" not in text:
        return text in ("#NAME?", "#VALUE!", "#REF!", "#ERROR!")
    words = text.split()
    garbled_words = [word for word in words if set(word) <= {"?", "\ufffd"}]
    return len(garbled_words) >= 3 and len(garbled_words) > len(words) / 2
