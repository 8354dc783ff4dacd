"""Per-process caches. A key includes every input of its value, so no entry needs invalidation."""

import threading
from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, Concatenate

from cachetools import LRUCache
from sqlalchemy.orm import Session

_caches_lock = threading.Lock()


class _CacheEntry:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.values: list[Any] = []


def get_or_compute[T](
    db: Session, cache_name: str, key: Hashable, compute: Callable[[], T], *, max_size: int = 32
) -> T:
    """Compute the value of `key` once across threads, in the LRU cache `cache_name` of `max_size` keys."""
    # Check out a connection first, or the computing thread could wait for one that a blocked thread holds.
    db.connection()
    with _caches_lock:
        caches = db.info["caches"]
        if cache_name not in caches:
            caches[cache_name] = LRUCache(max_size)
        try:
            entry = caches[cache_name][key]
        except KeyError:
            entry = caches[cache_name][key] = _CacheEntry()
    with entry.lock:
        if not entry.values:
            entry.values.append(compute())
        return entry.values[0]


type Query[**P, T] = Callable[Concatenate[Session, P], T]


def memoize[**P, T](max_size: int = 32) -> Callable[[Query[P, T]], Query[P, T]]:
    """Cache a function with `get_or_compute`. Its arguments after `db` are the key."""

    def decorate(function: Query[P, T]) -> Query[P, T]:
        name = f"{function.__module__}.{function.__qualname__}"

        @wraps(function)
        def call_cached(db: Session, /, *args: P.args, **kwargs: P.kwargs) -> T:
            key = (args, tuple(kwargs.items()))
            return get_or_compute(db, name, key, lambda: function(db, *args, **kwargs), max_size=max_size)

        return call_cached

    return decorate
