import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from leaderboard.serving import scheduler as scheduler_module
from leaderboard.serving.scheduler import RequestScheduler


def run_scenario(scenario):
    with ThreadPoolExecutor(4) as executor:
        return asyncio.run(asyncio.wait_for(scenario(RequestScheduler(executor)), 30))


def test_an_upload_overtakes_a_queue_of_readers(monkeypatch):
    monkeypatch.setattr(scheduler_module, "EXCLUSIVE_SECONDS", 60)
    is_queued, order = threading.Event(), []

    async def submit_requests(scheduler):
        futures = [scheduler.submit("other", partial(is_queued.wait, 30))]
        for key, index in [*(("read", index) for index in range(3)), ("write", 0), ("write", 1)]:
            futures.append(scheduler.submit(key, partial(order.append, f"{key} {index}")))
        is_queued.set()
        await asyncio.gather(*futures)

    run_scenario(submit_requests)
    assert order == ["read 0", "write 0", "read 1", "write 1", "read 2"]


def test_slow_requests_block_no_later_one_of_the_same_key():
    barrier = threading.Barrier(3, timeout=30)

    async def submit_requests(scheduler):
        return await asyncio.gather(*(scheduler.submit("other", barrier.wait) for _ in range(3)))

    assert sorted(run_scenario(submit_requests)) == [0, 1, 2]


def test_a_failed_or_cancelled_request_affects_no_other():
    async def submit_requests(scheduler):
        scheduler.submit("other", int).cancel()
        with pytest.raises(ValueError, match="invalid literal"):
            await scheduler.submit("other", partial(int, "x"))
        return await scheduler.submit("other", partial(int, "7"))

    assert run_scenario(submit_requests) == 7
