"""Remove email addresses from free text. Team and run names are kept, even if they look like one."""

import html
import re
from collections.abc import Iterable
from urllib.parse import unquote

import regex

REPLACEMENT = "(email removed)"

# Papers write several mailboxes of one domain as {a,b}@, [a|b]@ or (a, b)@, and disguise "@" and ".".
_AT = r"(?:[@＠]|[ ]?[\[({](?:at|@)[\])}][ ]?)"
_DOT = r"(?:\.|[ ]?[\[({]dot[\])}][ ]?)"
_DOMAIN = rf"(?:[\w-]{{1,63}}{_DOT}){{1,8}}(?:xn--[\w-]+|[\p{{L}}\p{{M}}]{{2,}})"
_LOCAL_PART_GROUP = r"""(?:\{[^{}]{1,300}\}|\[[^\[\]]{1,300}\]|\([^()]{1,300}\))[ ]?|"[^"]{1,64}\""""
_LOCAL_PART = r"\w[\w.%+&'=#$!~^|-]{0,63}"
_EMAIL = regex.compile(
    rf"(?:mailto:)?(?:(?:{_LOCAL_PART_GROUP}){_AT}[ ]?|{_LOCAL_PART}{_AT}){_DOMAIN}", regex.IGNORECASE
)
_HAS_AT = regex.compile(_AT, regex.IGNORECASE)
_LEADING_DOMAIN = regex.compile(rf"^{_AT}{_DOMAIN}", regex.IGNORECASE)
_TAG = re.compile(r"""(<(?:[^>"]|"[^"]*")*>)""")
_ATTRIBUTE = re.compile(r' [a-z]+="([^"]*)"')


class EmailRedactor:
    def __init__(self, names: Iterable[str]) -> None:
        self._allowed_emails = {match[0] for name in names for match in _EMAIL.finditer(name)}

    def redact_text(self, text: str) -> str:
        if not _HAS_AT.search(text):
            return text
        return _EMAIL.sub(lambda match: match[0] if match[0] in self._allowed_emails else REPLACEMENT, text)

    def redact_html(self, source: str) -> str:
        """`source` is rendered Markdown, in which escapes and entities no longer hide an address."""
        parts = _TAG.split(source)
        for index in range(0, len(parts), 2):
            text = self.redact_text(html.unescape(parts[index]))
            if index and parts[index - 1].startswith("</"):  # the mailbox is in bold or in code
                text = _LEADING_DOMAIN.sub(f" {REPLACEMENT}", text)
            parts[index] = html.escape(text, quote=False)
        parts[1::2] = [_ATTRIBUTE.sub(_drop_email_attribute, tag) for tag in parts[1::2]]
        return "".join(parts)


def _drop_email_attribute(match: re.Match[str]) -> str:
    value = unquote(html.unescape(match[1]))
    return "" if value.lower().startswith("mailto:") or _EMAIL.search(value) else match[0]
