"""A gunicorn worker class that serves a WSGI application through uvicorn and the gateway.

gunicorn's own ASGI worker has no timeout for a connection's first request or for a client that stops
reading, and no way to add one. uvicorn accepts a custom protocol class.
"""

import asyncio
import gc
import os
import resource
import signal
import sys
from contextlib import suppress

import uvicorn
import uvloop
from gunicorn.workers import base

from leaderboard.serving import logs
from leaderboard.serving.gateway import Gateway
from leaderboard.serving.timeouts import HeaderTimeoutMiddleware, TimeoutProtocol


class Worker(base.Worker):
    def run(self) -> None:
        logs.configure_logging()
        _raise_open_file_limit()
        config = uvicorn.Config(
            HeaderTimeoutMiddleware(Gateway(self.wsgi, self.cfg.forwarded_allow_ips)),
            http=TimeoutProtocol,
            ws="none",
            lifespan="off",
            proxy_headers=False,  # the application applies PODIUM_PROXIES
            log_config=None,
            backlog=self.cfg.backlog,
            limit_max_requests=self.max_requests,
            timeout_keep_alive=self.cfg.keepalive,
            timeout_graceful_shutdown=self.cfg.graceful_timeout,
            ssl_keyfile=self.cfg.keyfile,
            ssl_certfile=self.cfg.certfile,
            ssl_ca_certs=self.cfg.ca_certs,
            ssl_cert_reqs=self.cfg.cert_reqs,
        )
        # A request waits for the GIL after each query. Beside a long job, the default 5 ms would add up.
        sys.setswitchinterval(0.0005)
        gc.freeze()  # otherwise each full collection scans every imported library and stalls a request
        gc.set_threshold(20_000)  # by default, nearly every request would pay for a collection
        uvloop.run(self._serve(uvicorn.Server(config)))

    async def _serve(self, server: uvicorn.Server) -> None:
        """Run `server`, and send the heartbeat without which gunicorn kills the worker."""
        serving = asyncio.create_task(server.serve([listener.sock for listener in self.sockets]))
        # gunicorn's own handler for an immediate stop would raise SystemExit inside a request.
        asyncio.get_running_loop().add_signal_handler(signal.SIGQUIT, serving.cancel)
        while not serving.done():
            self.notify()
            if not self.alive or self.ppid != os.getppid():
                server.should_exit = True
            await asyncio.wait([serving], timeout=1)
        if not serving.cancelled():
            serving.result()


def _raise_open_file_limit() -> None:
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft_limit, min(hard_limit, 65536)), hard_limit))
