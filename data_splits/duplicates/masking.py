"""Replace user handles and links with placeholders."""

import regex

# An "@" inside a word belongs to an email or an obfuscated word, except in scripts without spaces.
_HANDLE = regex.compile(
    r"[@＠](?<![\w--[\p{Han}\p{Hiragana}\p{Katakana}]].)\w+(?:[.@-](?=[a-zA-Z0-9_])\w+)*", regex.V1
)
_LINK = regex.compile(
    r"(?:https?://|www\.(?<!\w....)(?=\w)|(?:pic\.twitter\.com|t\.co|bit\.ly|youtu\.be)/)"
    r"\S*[^\s.,;:!?'\")\]>]",
    regex.IGNORECASE,
)


def mask_text(text: str, handle: str = "@USER", link: str = "URL") -> str:
    """The default placeholders are OLID's."""
    if "/" in text or "w." in text or "W." in text:
        text = _LINK.sub(link, text)
    if "@" in text or "＠" in text:
        text = _HANDLE.sub(handle, text)
    return text
