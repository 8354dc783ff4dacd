"""HTTP requests to one site's API, with retries and without following redirects."""

import logging
import time
from collections.abc import Sequence
from typing import Any

import httpx
import socksio

from leaderboard.client.credentials import is_loopback
from leaderboard.client.errors import Refused, Unreachable
from leaderboard.client.sanitizing import sanitize_text
from scorer.errors import InputError, Problem
from scorer.version import __version__

type Json = dict[str, Any]

PER_PAGE = 1000
MAX_PAGINATION_ATTEMPTS = 5
_TRANSIENT_STATUSES = (408, 502, 503, 504)

log = logging.getLogger(__name__)


class Connection:
    def __init__(self, site: str, token: str, retry_delays: Sequence[float]) -> None:
        self.site, self.retry_delays = site, retry_delays
        headers = {"User-Agent": f"podium/{__version__}"}
        if token:
            if not (token.isascii() and token.isalnum()):
                raise InputError("The token is invalid: it must contain only letters and digits.")
            headers["Authorization"] = f"Bearer {token}"
        try:
            self._http = httpx.Client(
                base_url=f"{site}/api/v1",
                headers=headers,
                follow_redirects=False,
                timeout=httpx.Timeout(120, connect=10),
                trust_env=not is_loopback(site),  # a proxy cannot reach this machine's loopback address
                verify=site.startswith("https:"),  # loading certificates is slow, and http needs none
            )
        except httpx.InvalidURL as error:
            raise InputError(f"{site!r} is not a valid site URL.") from error
        except ValueError as error:
            raise InputError(
                "The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY must start with http://, https://, "
                "socks5:// or socks5h://."
            ) from error

    def close(self) -> None:
        self._http.close()

    def request_json(self, method: str, path: str, **options: Any) -> Any:
        response = self.request(method, path, **options)
        try:
            return response.json()
        except ValueError as error:
            raise Unreachable(f"{self.site} did not respond like a Podium site.") from error

    def get_json(self, path: str, **query: Any) -> Any:
        return self.request_json("GET", path, params=drop_none(query))

    def get_bytes(self, path: str, **query: Any) -> bytes:
        return self.request("GET", path, params=drop_none(query)).content

    def fetch_all_pages(self, path: str, key: str, **query: Any) -> Json:
        """Return a paginated response with the rows of all its pages under `key`."""

        def fetch_page(number: int) -> Json:
            return self.get_json(path, page=number, per_page=PER_PAGE, **query)

        for _ in range(MAX_PAGINATION_ATTEMPTS):
            pages = [fetch_page(1)]
            pages += map(fetch_page, range(2, pages[0]["page"]["pages"] + 1))
            # A run that arrives between two pages shifts the rows, which makes the pages inconsistent.
            if len({page["page"]["total"] for page in pages}) == 1:
                del pages[0]["page"]
                return pages[0] | {key: [row for page in pages for row in page[key]]}
        raise Unreachable("The list changed during every attempt to read it. Filter it, or try again later.")

    def request(self, method: str, path: str, *, retry: bool = True, **options: Any) -> httpx.Response:
        """`retry` must be false for a request that is not idempotent."""
        delays = list(self.retry_delays) if retry else []
        while True:
            try:
                response = self._http.request(method, path, **options)
                if response.status_code not in _TRANSIENT_STATUSES:
                    return self._check_response(response)
                reason = _parse_error_body(response)[0].rstrip(".")
            except (httpx.RequestError, socksio.SOCKSError) as error:
                reason = str(error).rstrip(".") or type(error).__name__
            if not delays or "[SSL: " in reason:  # a certificate or protocol error is permanent
                raise Unreachable(f"Could not reach {self.site}: {reason}.")
            log.warning("Could not reach %s (%s). Trying again.", self.site, sanitize_text(reason))
            time.sleep(delays.pop(0))

    def _check_response(self, response: httpx.Response) -> httpx.Response:
        status = response.status_code
        if response.is_success:
            return response
        if response.is_redirect:
            raise Refused(
                status,
                f"{self.site} redirects to {response.headers.get('Location')}, and nothing was sent there. "
                "If the site has moved, log in at its new URL.",
            )
        summary, problems = _parse_error_body(response)
        if status >= 500:
            raise Unreachable(summary)
        if status == 401 and response.request.url.path != "/api/v1/tokens":
            has_token = "Authorization" in self._http.headers
            cause = "The site does not know your token" if has_token else "You are not logged in"
            summary = f"{cause}. Run `leaderboard login {self.site}`, or set a valid PODIUM_TOKEN."
        raise Refused(status, summary, problems)


def drop_none(values: dict[str, Any]) -> Json:
    return {name: value for name, value in values.items() if value is not None}


def _parse_error_body(response: httpx.Response) -> tuple[str, list[Problem]]:
    try:
        body = response.json()
        return str(body["message"]), [
            Problem(problem["kind"], problem["message"], tuple(problem["examples"]), problem["fix"])
            for problem in body["problems"]
        ]
    except ValueError, KeyError, TypeError:  # a proxy's error page, or not a Podium site
        return f"{response.url.host} responded with {response.status_code} {response.reason_phrase}.", []
