"""Download a file, verify its SHA-256, and cache it under that digest."""

import hashlib
import os
import sys
from pathlib import Path

import click
lazy import httpx

from scorer.errors import InputError
from scorer.files import write_file_atomically

MAX_FILE_BYTES = 512 * 2**20


def get_cache_directory() -> Path:
    if configured := os.environ.get("PODIUM_CACHE"):
        return Path(configured)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "podium"


def fetch_file(url: str, sha256: str, *, progress: bool = False) -> bytes:
    cache_path = get_cache_directory() / sha256
    if cache_path.is_file() and hashlib.sha256(data := cache_path.read_bytes()).hexdigest() == sha256:
        return data
    data = _download_bytes(url, progress)
    if (digest := hashlib.sha256(data).hexdigest()) != sha256:
        raise InputError(
            f"{url} is not the published file: its SHA-256 is {digest}, not {sha256}. Nothing was kept. "
            "A proxy or a login page may have answered; try again, or pass your own copy with --from DIR."
        )
    write_file_atomically(cache_path, data)
    return data


def _download_bytes(url: str, progress: bool) -> bytes:
    data = bytearray()
    try:
        # Without compression, Content-Length is the file size, which the progress bar needs.
        headers = {"Accept-Encoding": "identity"}
        with httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=30) as response:
            if not response.is_success:
                raise httpx.HTTPError(f"the server answered {response.status_code} {response.reason_phrase}")
            size = int(response.headers.get("Content-Length", 0))
            label = f"Downloading {url.rpartition('/')[2]}"
            with click.progressbar(length=size, label=label, file=sys.stderr, hidden=not progress) as bar:
                for chunk in response.iter_bytes():
                    data += chunk
                    if max(size, len(data)) > MAX_FILE_BYTES:
                        raise httpx.HTTPError(f"it is larger than {MAX_FILE_BYTES // 2**20} MiB")
                    bar.update(len(chunk))
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise InputError(
            f"Could not download {url}: {str(error) or type(error).__name__}. "
            "Try again, or save the corpus's files in a directory and pass it with --from DIR."
        ) from error
    return bytes(data)
