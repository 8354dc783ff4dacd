"""Rewrite the option names in errors and notes for a user interface without command-line flags."""

import re
from collections.abc import Mapping

_FLAG = re.compile(
    r"""(?<![\w'"-])--(map-split|map|drop-label|labels|alias|split-column|ignore-split-column|test-text|"""
    r"test-label|keep-overlap|similarity|id|parent|encoding|replace-invalid-bytes|task-type|"
    r"text|label|input|slice-by|attachment|attachment-dir|test-attachment-dir|positive|metric|mask|group|"
    r"test-share|keep-order|hide-dev)(?![\w-])"
)


def replace_flags(text: str, field_names: Mapping[str, str]) -> str:
    """Replace each flag by its entry in `field_names`, such as {"--map": "“Rename labels”"}, or by words."""
    return _FLAG.sub(
        lambda flag: field_names.get(flag[0], f"“{flag[1].replace('-', ' ').capitalize()}”"), text
    )
