"""Request chat completions from an OpenAI-compatible endpoint, concurrently and with retries."""

import os
import random
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any, NamedTuple

import httpx

from scorer.errors import InputError

API_KEY_VARIABLE = "PODIUM_LLM_API_KEY"  # not OPENAI_API_KEY, which would go to any endpoint that is named
MAX_ATTEMPTS = 8
FIRST_DELAY_SECONDS = 1.0
MAX_DELAY_SECONDS = 120.0
_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
_FILTER_CODES = ("content_filter", "content_policy", "invalid_prompt")


class Reply(NamedTuple):
    text: str
    is_refusal: bool = False  # as the endpoint reports it
    is_truncated: bool = False


def parse_endpoint_url(url: str) -> httpx.URL:
    """Return the URL of chat completions. Messages omit `url`, which could hold a secret."""
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise InputError("--endpoint must be a URL such as http://localhost:8000/v1.")
    if parsed.userinfo:
        raise InputError(f"--endpoint must not hold a user name or password. Set {API_KEY_VARIABLE} instead.")
    return parsed.copy_with(
        path=parsed.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
    )


class Endpoint:
    def __init__(self, url: str, concurrency: int) -> None:
        self.url, self.concurrency = parse_endpoint_url(url), concurrency
        self._api_key = os.environ.get(API_KEY_VARIABLE, "").strip()
        self._is_loopback = self.url.host in _LOOPBACK_HOSTS
        if not (self._api_key.isascii() and self._api_key.isprintable()):
            raise InputError(f"{API_KEY_VARIABLE} has a character that no API key has.")
        if self._api_key and self.url.scheme == "http" and not self._is_loopback:
            raise InputError(f"--endpoint uses http, which would expose {API_KEY_VARIABLE}. Use https.")

    def request_replies(self, bodies: Mapping[str, Any], store: Callable[[str, Reply], None]) -> None:
        """Call `store` with each key of `bodies` and its reply, also for those in flight after an error."""
        is_stopped = threading.Event()
        client = httpx.Client(
            headers={"Authorization": f"Bearer {self._api_key}"} if self._api_key else {},
            timeout=httpx.Timeout(300, connect=10),
            limits=httpx.Limits(max_connections=self.concurrency, max_keepalive_connections=self.concurrency),
            follow_redirects=False,  # texts go only to the host that the user named
            trust_env=not self._is_loopback,  # a proxy cannot reach this machine's loopback address
        )
        with client, ThreadPoolExecutor(self.concurrency) as pool:
            keys = {pool.submit(self._request_reply, client, bodies[key], is_stopped): key for key in bodies}
            try:
                for future in as_completed(keys):
                    store(keys.pop(future), future.result())
            finally:
                is_stopped.set()
                pool.shutdown(cancel_futures=True)
                for future, key in keys.items():
                    if not future.cancelled() and not future.exception():
                        store(key, future.result())

    def _request_reply(self, client: httpx.Client, body: Any, is_stopped: threading.Event) -> Reply:
        for attempt in range(1, MAX_ATTEMPTS + 1):
            delay = FIRST_DELAY_SECONDS * 2 ** (attempt - 1) * random.uniform(0.5, 1)
            try:
                response = client.post(self.url, json=body)
            except httpx.RequestError as error:
                cause = f"could not be reached ({str(error) or type(error).__name__})"
                if isinstance(error, httpx.ConnectError) and attempt >= 3:  # probably a wrong URL
                    break
            else:
                if reply := _read_reply(response):
                    return reply._replace(text=self._redact_key(reply.text))
                cause = self._describe_response(response)
                if response.status_code not in (408, 429) and not response.is_server_error:
                    break
                if (retry_after := response.headers.get("Retry-After", "")).isdecimal():
                    delay = float(retry_after)
            if attempt == MAX_ATTEMPTS or is_stopped.wait(min(delay, MAX_DELAY_SECONDS)):
                break
        raise InputError(f"{self.url.host} {cause}. The replies so far are cached.")

    def _describe_response(self, response: httpx.Response) -> str:
        description = f"responded with {response.status_code}"
        if response.is_success:
            return f"{description}, but not with a chat completion. Check that --endpoint is the API's URL"
        if response.status_code in (401, 403):  # the body may quote part of the key
            return f"{description}. Set {API_KEY_VARIABLE} to a key that may use this model"
        description += f": {self._redact_key(response.text)[:300]!r}"
        if response.status_code in (400, 413):
            return f"{description}. Edit [request] in the prompt file, or lower --shots or --max-characters"
        return description

    def _redact_key(self, text: str) -> str:
        # Local servers take placeholders such as "none", which are also words of a reply.
        return text.replace(self._api_key, "[API key]") if len(self._api_key) > 11 else text


def _read_reply(response: httpx.Response) -> Reply | None:
    if response.status_code == 400 and any(code in response.text for code in _FILTER_CODES):
        return Reply("", is_refusal=True)
    try:
        choice = response.raise_for_status().json()["choices"][0]
        message = choice.get("message") or {}
        is_refusal = bool(message.get("refusal")) or choice.get("finish_reason") == "content_filter"
        content = message.get("content") or ""
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        return Reply(str(content), is_refusal, choice.get("finish_reason") == "length")
    except httpx.HTTPStatusError, ValueError, LookupError, TypeError, AttributeError:
        return None
