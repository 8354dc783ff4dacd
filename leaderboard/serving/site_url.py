"""The site's URL outside a request: printed at server start, and stored for links that commands print."""

from pathlib import Path

import click
from sqlalchemy.orm import Session

from leaderboard.accounts.invitations import issue_owner_invitation
from leaderboard.core.settings import Settings
from leaderboard.database.connection import open_session
from leaderboard.database.transactions import write_transaction
from leaderboard.models import SiteValue
from scorer.errors import InputError
from scorer.files import write_file_atomically

LISTENER_URL_KEY = "listener_url"
DEFAULT_URL = "http://127.0.0.1:8000"


def get_site_url(db: Session, settings: Settings) -> str:
    """Return PODIUM_URL or, without it, the URL on which the site was last served."""
    stored = db.get(SiteValue, LISTENER_URL_KEY)
    return settings.base_url or (stored.value if stored else DEFAULT_URL)


def announce_site(settings: Settings, listener_url: str, link_file: Path | None = None) -> None:
    """Print the site's URL and, until it has an owner, the one-time invitation link for that role."""
    site_url = settings.base_url or listener_url
    with open_session(settings) as db:
        secret = issue_owner_invitation(db)
        if site_url != get_site_url(db, settings):  # a restart writes nothing, so it works on a full disk
            with write_transaction(db):
                db.merge(SiteValue(key=LISTENER_URL_KEY, value=site_url))
    click.echo(f"Podium is at {site_url}")
    if not secret:
        return
    link = f"{site_url}/invitation/{secret}"
    if link_file:
        is_earlier_link = link_file.is_file() and b"/invitation/" in link_file.read_bytes()[:1000]
        if link_file.exists(follow_symlinks=False) and not is_earlier_link:
            raise InputError(f"{link_file} already exists. Choose a new name, or delete it first.")
        write_file_atomically(link_file, f"{link}\n".encode(), private=True)
    click.echo(f"Become its first organizer: {f'open the link in {link_file}' if link_file else link}")
