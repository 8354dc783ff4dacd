"""leaderboard login and logout"""

import sys

import click

from leaderboard.client import Client, credentials
from leaderboard.commands.output import echo_sanitized, print_json
from leaderboard.commands.participant.options import site_option
from scorer.commands.options import json_option
from scorer.errors import InputError


def _read_secret(prompt: str) -> str:
    """Read from the terminal or standard input. An option would appear in the shell's history and in `ps`."""
    if sys.stdin.isatty():
        return click.prompt(prompt, hide_input=True, err=True)
    if secret := sys.stdin.readline().rstrip("\r\n"):
        return secret
    raise InputError(f"There is no {prompt.lower()} on standard input.")


@click.command("login")
@click.argument("site", required=False)
@click.option("--email", help="Your account's email.  [default: prompt]")
@click.option("--with-token", is_flag=True, help="Give a token from your account page, not a password.")
@json_option
def log_in(site: str | None, email: str | None, with_token: bool, as_json: bool) -> None:
    """Log in to a site, and save a token for it.

    SITE is any URL on the site, such as https://tasks.example.org. The password is prompted for, or read from
    standard input. The token is saved in a file that only you can read, and is sent to no other site.
    """
    site = credentials.resolve_site(site)
    if with_token:
        client = Client(site, _read_secret("Token"))
    else:
        email = email or click.prompt("Email", err=True)
        client = Client.log_in(site, email, _read_secret("Password"))
    with client:
        account = client.me()
        client.save_token()
    if as_json:
        print_json(account | {"site": site})
    else:
        echo_sanitized(
            f"Logged in to {site} as {account['email']}. The token is in {credentials.get_token_path(site)}."
        )


@click.command("logout")
@site_option
@click.option("--local", is_flag=True, help="Only delete the token here, for example if the site is offline.")
def log_out(site: str | None, local: bool) -> None:
    """Revoke the saved token, and delete it from this machine."""
    site = credentials.resolve_site(site)
    token = credentials.load_token(site)
    if token is None:
        raise InputError(f"No token is saved for {site}. Revoke a PODIUM_TOKEN on your account page.")
    if local:
        credentials.delete_token(site)
    else:
        with Client(site, token) as client:
            client.log_out()
    echo_sanitized(
        f"Deleted the token for {site}, without revoking it." if local else f"Logged out of {site}."
    )
