"""Send a slow request's browser to a progress page, and store the response for it; see web.jobs."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from wsgiref.types import WSGIEnvironment

from sqlalchemy.exc import SQLAlchemyError
from werkzeug.utils import redirect

from leaderboard.core.errors import ServiceUnavailable
from leaderboard.serving.wsgi_adapter import WsgiResponse
from leaderboard.web.environ import IS_ORGANIZER, JOB_RECORDER
from leaderboard.web.jobs import JobRecorder

POLL_INTERVAL_SECONDS = 1.0

log = logging.getLogger(__name__)


async def respond_or_detach(
    pending: asyncio.Future[WsgiResponse],
    environ: WSGIEnvironment,
    send_response: Callable[[WsgiResponse], Awaitable[None]],
) -> None:
    elapsed_seconds = 0.0
    while not await _wait_until_done(pending):
        elapsed_seconds += POLL_INTERVAL_SECONDS
        recorder: JobRecorder | None = environ.get(JOB_RECORDER) if environ.get(IS_ORGANIZER) else None
        if (
            recorder
            and elapsed_seconds >= recorder.site.settings.progress_seconds
            and await _try_write(recorder.start)
        ):
            redirection = WsgiResponse(redirect(recorder.page_url, 303), dict(environ))
            redirection.headers.append((b"connection", b"close"))  # this call outlasts the connection
            await send_response(redirection)
            while not await _wait_until_done(pending):
                await _try_write(recorder.store_progress)
            await _try_write(partial(_store_response, recorder, pending.result()))
            return
    await send_response(pending.result())


async def _wait_until_done(pending: asyncio.Future[WsgiResponse]) -> bool:
    """Return False if `pending` is still running after `POLL_INTERVAL_SECONDS`."""
    if not pending.done():
        await asyncio.wait([pending], timeout=POLL_INTERVAL_SECONDS)
    return pending.done()


async def _try_write(write: Callable[[], None]) -> bool:
    """A failure to record the job, as on a full disk, must not affect the request itself."""
    try:
        await asyncio.to_thread(write)
    except (SQLAlchemyError, ServiceUnavailable) as error:
        log.error("A job could not be stored: %r", error)
        return False
    return True


def _store_response(recorder: JobRecorder, response: WsgiResponse) -> None:
    def iter_body() -> Iterator[bytes]:
        yield response.chunk
        while response.has_more:
            response.read_chunk()
            yield response.chunk

    headers = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in response.headers]
    recorder.store_response(response.status_code, headers, iter_body())
