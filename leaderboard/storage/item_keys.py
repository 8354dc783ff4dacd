"""Identify items for the exposure record: by their text, with their inputs and attachment if they have any.

The keys are stored, so their format must not change.
"""

import json
from typing import NamedTuple

from data_splits.sources.item_columns import build_contexts
from scorer.task import Task

_SEPARATOR = "\0\x1f"
_ATTACHMENT = "\nattachment"


class ItemKey(NamedTuple):
    text: str
    layout: str = ""  # the names of the columns; only contexts with the same layout are comparable
    context: str = ""  # a line for each input, then the attachment's digest

    @classmethod
    def parse(cls, key: str) -> ItemKey:
        return cls(*key.rsplit(_SEPARATOR, 2))

    @property
    def attachment_digest(self) -> str:
        return self.context.rpartition("\n")[2] if self.layout.endswith(_ATTACHMENT) else ""

    @property
    def inputs(self) -> list[str]:
        values = self.context.split("\n") if self.context else []
        return values[:-1] if self.layout.endswith(_ATTACHMENT) else values


def list_item_keys(directory: Task, split_name: str) -> list[str]:
    info, split = directory.info, directory.split(split_name)
    if not info.visible_columns:
        return split.texts
    layout = json.dumps([name.casefold() for name in info.inputs]) + (_ATTACHMENT if info.attachment else "")
    contexts = build_contexts(info, split.columns, directory.files)
    return [
        _SEPARATOR.join((text, layout, context)) for text, context in zip(split.texts, contexts, strict=True)
    ]
