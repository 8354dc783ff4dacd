"""leaderboard reset-link"""

import click

from leaderboard.commands.output import echo_sanitized
from leaderboard.commands.site_session import build_site_link, open_site
lazy from leaderboard.accounts.service import get_user
lazy from leaderboard.models import TokenPurpose
lazy from leaderboard.policy import tokens


@click.command("reset-link")
@click.argument("email")
def print_reset_link(email: str) -> None:
    """Print a one-time link that sets an account's password.

    The link gives control of the account, so send it only to the account's owner.
    """
    with open_site() as db:
        user = get_user(db, email)
        echo_sanitized(build_site_link(db, f"/reset/{tokens.issue_token(db, TokenPurpose.RESET, user)}"))
        echo_sanitized(f"It sets a new password for {user.email}, once, within a day.", err=True)
