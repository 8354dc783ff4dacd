"""Select the site, and store one token for each site. A token is only looked up by its site."""

import os
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import click

from scorer.errors import InputError
from scorer.files import write_file_atomically

_DEFAULT_PORTS = {"http": 80, "https": 443}


def is_loopback(site: str) -> bool:
    return urlsplit(site).hostname in ("localhost", "127.0.0.1", "::1")


def parse_site_url(url: str) -> str:
    """Return the origin of `url`. The default scheme is https, or http for a loopback host."""
    try:
        url = url.strip()
        if "://" not in url:
            url = f"{'http' if is_loopback('//' + url) else 'https'}://{url}"
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port
        if not host or parts.scheme not in _DEFAULT_PORTS or "@" in parts.netloc or " " in host:
            raise ValueError(url)
    except ValueError as error:
        raise InputError(
            "The site's URL must have the form https://tasks.example.org, with no user name."
        ) from error
    host = f"[{host}]" if ":" in host else host
    return f"{parts.scheme}://{host}" + ("" if port in (None, _DEFAULT_PORTS[parts.scheme]) else f":{port}")


def _get_token_directory() -> Path:
    return Path(click.get_app_dir("podium"), "tokens")


def get_token_path(site: str) -> Path:
    return _get_token_directory() / quote(site, safe="")


def _get_environment_site() -> str | None:
    url = os.environ.get("PODIUM_SITE")
    return parse_site_url(url) if url else None


def _get_environment_token() -> str:
    token = os.environ.get("PODIUM_TOKEN", "").strip()
    if token and not _get_environment_site():
        raise InputError("PODIUM_TOKEN also needs PODIUM_SITE, the URL of the site that it belongs to.")
    return token


def resolve_site(url: str | None) -> str:
    """Return the site of `url`, else PODIUM_SITE, else the site of the latest login."""
    if url:
        return parse_site_url(url)
    _get_environment_token()  # rejects PODIUM_TOKEN without PODIUM_SITE
    if site := _get_environment_site():
        return site
    if paths := sorted(_get_token_directory().glob("http*"), key=lambda path: path.stat().st_mtime_ns):
        return parse_site_url(unquote(paths[-1].name))
    raise InputError("No site is known. Log in with `leaderboard login SITE`, or give --site.")


def load_token(site: str) -> str | None:
    path = get_token_path(site)
    return path.read_text(errors="replace").strip() if path.exists() else None


def get_token(site: str) -> str:
    """Return the token of `site`, or an empty string."""
    if (token := _get_environment_token()) and site == _get_environment_site():
        return token
    return load_token(site) or ""


def save_token(site: str, token: str) -> None:
    _get_token_directory().mkdir(mode=0o700, parents=True, exist_ok=True)
    write_file_atomically(get_token_path(site), f"{token}\n".encode(), private=True)


def delete_token(site: str) -> None:
    get_token_path(site).unlink(missing_ok=True)
