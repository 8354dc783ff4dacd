"""Let a slow service report its progress to whichever page or command called it."""

from collections.abc import Callable, Collection, Iterator
from contextvars import ContextVar
from typing import NamedTuple


class Progress(NamedTuple):
    description: str = ""
    completed: int = 0
    total: int = 0  # 0 if it is unknown


progress_listener: ContextVar[Callable[[Progress], None] | None] = ContextVar("progress", default=None)


def track_progress[T](items: Collection[T], description: str) -> Iterator[T]:
    """Yield `items`, reporting how many have been processed."""
    listener = progress_listener.get()
    for index, item in enumerate(items):
        if listener:
            listener(Progress(description, index, len(items)))
        yield item
    if listener:
        listener(Progress())
