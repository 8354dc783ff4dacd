"""Close connections that are too slow to send their request headers or to read their response."""

import asyncio
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

from leaderboard.serving.gateway import Gateway, Message, Receive, Send

HEADER_TIMEOUT_SECONDS = 20.0
WRITE_TIMEOUT_SECONDS = 60.0

_PROTOCOL_KEY = "podium.protocol"  # in the ASGI scope's "state"


class TimeoutProtocol(H11Protocol):
    """Adds both timeouts through asyncio's protocol callbacks. uvicorn times out only idle connections."""

    def __init__(self, app_state: dict[str, Any], **options: Any) -> None:
        super().__init__(app_state=app_state | {_PROTOCOL_KEY: self}, **options)
        self._timers: dict[str, asyncio.TimerHandle] = {}

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timed_transport = transport
        transport.set_write_buffer_limits(1)  # so that even a short unsent response starts the write timer
        self.start_timer("headers", HEADER_TIMEOUT_SECONDS)

    def pause_writing(self) -> None:
        super().pause_writing()
        self.start_timer("write", WRITE_TIMEOUT_SECONDS)

    def resume_writing(self) -> None:
        super().resume_writing()
        self.cancel_timer("write")

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.cancel_timer("headers")
        self.cancel_timer("write")

    async def abort_connection(self) -> None:
        self._timed_transport.abort()
        await asyncio.sleep(0)  # runs connection_lost

    def start_timer(self, name: str, seconds: float) -> None:
        self.cancel_timer(name)
        self._timers[name] = asyncio.get_running_loop().call_later(seconds, self._timed_transport.abort)

    def cancel_timer(self, name: str) -> None:
        if timer := self._timers.pop(name, None):
            timer.cancel()


class HeaderTimeoutMiddleware:
    """Suspends the connection's header timeout while a request is being handled."""

    def __init__(self, app: Gateway) -> None:
        self._app = app

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        protocol: TimeoutProtocol = scope["state"][_PROTOCOL_KEY]
        protocol.cancel_timer("headers")
        try:
            await self._app(scope, receive, send)
        except asyncio.CancelledError:
            # The server is stopping. Clients retry a lost connection, but not the 500 of uvicorn.
            await protocol.abort_connection()
        else:
            protocol.start_timer("headers", HEADER_TIMEOUT_SECONDS)
