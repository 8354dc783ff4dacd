"""Run the WSGI application behind an event loop, so that a slow client never occupies a thread.

The loop receives the whole request body before it calls the application, and the loop sends the response.
"""

import asyncio
from collections.abc import Awaitable, Callable, Container
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, Any
from wsgiref.types import WSGIApplication, WSGIEnvironment

from werkzeug.exceptions import BadRequest

from leaderboard.core import clock
from leaderboard.policy.schedule import UPLOAD_GRACE_PERIOD
from leaderboard.serving.detached_requests import respond_or_detach
from leaderboard.serving.scheduler import RequestScheduler
from leaderboard.serving.wsgi_adapter import CHUNK_BYTES, WsgiResponse, build_environ
from leaderboard.web import pending_uploads
from leaderboard.web.environ import ARRIVED_AT, BODY_ERROR, BODY_LIMIT, BODY_PENDING, DEFAULT_BODY_LIMIT

type Message = dict[str, Any]
type Receive = Callable[[], Awaitable[Message]]
type Send = Callable[[Message], Awaitable[None]]

MIN_BYTES_PER_SECOND = 64 << 10  # a body may take the grace period, plus its size limit at this rate
READ_TIMEOUT_SECONDS = 60.0  # the longest pause within a body
LINGER_SECONDS = 10.0
THREAD_COUNT = 64


class Gateway:
    """The ASGI application that wraps the WSGI application `app`."""

    def __init__(self, app: WSGIApplication, proxy_ips: Container[str]) -> None:
        self._app, self._proxy_ips = app, proxy_ips
        self._tracker = pending_uploads.get_tracker(app)
        self._executor = ThreadPoolExecutor(THREAD_COUNT)
        self._scheduler = RequestScheduler(self._executor)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        environ = build_environ(scope, self._proxy_ips)
        if "CONTENT_LENGTH" in environ and "HTTP_TRANSFER_ENCODING" in environ:
            # A proxy might frame this request differently, which would allow request smuggling.
            await self._send_early_response(WsgiResponse(BadRequest(), environ), receive, send)
            return
        environ[ARRIVED_AT] = clock.now()
        with self._tracker.track_request(environ, environ[ARRIVED_AT]) if self._tracker else nullcontext():
            await self._handle_request(environ, receive, send)

    async def _handle_request(self, environ: WSGIEnvironment, receive: Receive, send: Send) -> None:
        limit = DEFAULT_BODY_LIMIT
        if environ.pop("HTTP_TRANSFER_ENCODING", None) or int(environ.get("CONTENT_LENGTH", 0)) > limit:
            preflight = environ | {BODY_PENDING: True}
            response = await self._start_app(preflight)
            if BODY_LIMIT not in preflight:
                await self._send_early_response(response, receive, send)
                return
            limit = preflight[BODY_LIMIT]
        with SpooledTemporaryFile(CHUNK_BYTES) as body:
            is_complete = False
            try:
                is_complete = await _receive_body(receive, body, limit)
                environ |= {"CONTENT_LENGTH": str(body.tell()), "wsgi.input": body}
                body.seek(0)
            except OSError as error:
                environ[BODY_ERROR] = error
            pending = self._start_app(environ)
            try:
                if not is_complete:
                    await self._send_early_response(await pending, receive, send)
                else:
                    await respond_or_detach(pending, environ, partial(self._send_response, send=send))
            finally:
                pending.cancel()  # if the server is stopping, a request that is still queued must not start

    def _start_app(self, environ: WSGIEnvironment) -> asyncio.Future[WsgiResponse]:
        """Reads and writes take turns, so that an upload never waits behind a queue of readers."""
        key = "read" if environ["REQUEST_METHOD"] in ("GET", "HEAD") else "write"
        return self._scheduler.submit(key, partial(WsgiResponse, self._app, environ))

    async def _send_response(self, response: WsgiResponse, send: Send) -> None:
        await self._send_content(response, send)
        await send({"type": "http.response.body"})

    async def _send_content(self, response: WsgiResponse, send: Send) -> None:
        """Send the headers and the whole body, but not the message that ends the response."""
        await send(
            {"type": "http.response.start", "status": response.status_code, "headers": response.headers}
        )
        while True:
            for offset in range(0, len(response.chunk), CHUNK_BYTES):
                data = response.chunk[offset : offset + CHUNK_BYTES]
                await send({"type": "http.response.body", "body": data, "more_body": True})
            if not response.has_more:
                return
            await asyncio.get_running_loop().run_in_executor(self._executor, response.read_chunk)

    async def _send_early_response(self, response: WsgiResponse, receive: Receive, send: Send) -> None:
        """Respond to a client that is still sending, and discard its body for up to `LINGER_SECONDS`.

        Closing at once would reset the connection before the client has read the response.
        """
        response.headers.append((b"connection", b"close"))
        await self._send_content(response, send)
        with suppress(TimeoutError):
            async with asyncio.timeout(LINGER_SECONDS):
                while (await receive()).get("more_body"):
                    pass
        await send({"type": "http.response.body"})


async def _receive_body(receive: Receive, body: IO[bytes], limit: int) -> bool:
    """Write the request body to `body`. Return False on exceeding `limit` bytes.

    The application then rejects the request because of its length.
    """
    async with asyncio.timeout(UPLOAD_GRACE_PERIOD.total_seconds() + limit / MIN_BYTES_PER_SECOND):
        while body.tell() <= limit:
            message = await asyncio.wait_for(receive(), READ_TIMEOUT_SECONDS)
            if message["type"] == "http.disconnect":
                raise TimeoutError
            body.write(message["body"])
            if not message.get("more_body"):
                return True
    return False
