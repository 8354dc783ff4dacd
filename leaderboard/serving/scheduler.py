"""Decide when each of a worker's requests runs."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any

EXCLUSIVE_SECONDS = 0.05

type _Call = tuple[Callable[[], Any], Future]


class RequestScheduler:
    """Runs one call at a time, and the next on another thread once a call takes `EXCLUSIVE_SECONDS`.

    Concurrent threads contend for the GIL, which delays the one that holds the database's write lock.
    One thread takes calls until none is left, since waking another for each costs a tenth of the throughput.
    Calls of one key run in order, and keys take turns.
    """

    def __init__(self, executor: Executor) -> None:
        self._executor, self._lock = executor, threading.Lock()
        self._queues: dict[str, deque[_Call]] = {}
        self._runner_id = 0  # only the runner with this id takes another call
        self._exclusive_until = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def submit[T](self, key: str, function: Callable[[], T]) -> asyncio.Future[T]:
        future: Future[T] = Future()
        with self._lock:
            self._queues.setdefault(key, deque()).append((function, future))
        self._ensure_runner()
        return asyncio.wrap_future(future)

    def _ensure_runner(self) -> None:
        if self._timer:
            self._timer.cancel()
        with self._lock:
            if not self._queues:
                return
            if (now := time.monotonic()) >= self._exclusive_until:
                self._runner_id, self._exclusive_until = self._runner_id + 1, now + EXCLUSIVE_SECONDS
                self._executor.submit(self._run_calls, self._runner_id)
            delay = self._exclusive_until - now
        self._timer = asyncio.get_running_loop().call_later(delay, self._ensure_runner)

    def _run_calls(self, runner_id: int) -> None:
        while call := self._take_call(runner_id):
            function, future = call
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function())
                except BaseException as error:
                    future.set_exception(error)

    def _take_call(self, runner_id: int) -> _Call | None:
        with self._lock:
            if runner_id != self._runner_id:
                return None
            if not self._queues:
                self._exclusive_until = 0.0
                return None
            self._exclusive_until = time.monotonic() + EXCLUSIVE_SECONDS
            queue = self._queues.pop(key := next(iter(self._queues)))
            if len(queue) > 1:
                self._queues[key] = queue
            return queue.popleft()
