"""Request-scoped state: the database session, the user, the viewer and the client's IP address."""

import ipaddress
from dataclasses import dataclass, replace
from typing import Any

from flask import current_app, g, request, session, url_for
from sqlalchemy.orm import Session, sessionmaker

from leaderboard.core.errors import Forbidden, Unauthorized
from leaderboard.core.settings import Settings
from leaderboard.models import Team, TokenPurpose, User
from leaderboard.policy import tokens
from leaderboard.policy.viewer import Viewer, load_viewer
from leaderboard.web.environ import IS_ORGANIZER

INVITATION_URL = "invitation_url"  # a session key: the team invitation that was opened before the login


@dataclass(frozen=True)
class SiteState:
    settings: Settings
    sessions: sessionmaker[Session]


def get_settings() -> Settings:
    return current_app.extensions["podium"].settings


def get_db() -> Session:
    if "db" not in g:
        g.db = current_app.extensions["podium"].sessions()
    return g.db


def close_db(_error: BaseException | None = None) -> None:
    if "db" in g:
        g.pop("db").close()


def get_current_user() -> User | None:
    if "user" not in g:
        secret = session.get("login")
        g.user = tokens.find_token_user(get_db(), secret, TokenPurpose.LOGIN) if secret else None
    return g.user


def require_user() -> User:
    if user := get_current_user():
        return user
    raise Unauthorized("Log in first.")


def log_in(user: User) -> None:
    invitation_url = session.get(INVITATION_URL)
    log_out()
    if invitation_url:
        session[INVITATION_URL] = invitation_url
    session["login"] = tokens.issue_token(get_db(), TokenPurpose.LOGIN, user)
    session.permanent = True


def log_out() -> None:
    if "login" in session:
        tokens.revoke_token(get_db(), session["login"])
    session.clear()


def get_viewer() -> Viewer:
    """Return the user's role in the URL's competition, or that of the team that an organizer impersonates."""
    if "viewer" not in g:
        g.viewer = _apply_impersonation(load_viewer(get_db(), g.competition, get_current_user()))
        request.environ[IS_ORGANIZER] = g.viewer.is_organizer
    if g.viewer.is_impersonating and request.method not in ("GET", "HEAD"):
        raise Forbidden("You are viewing the site as a team, which changes nothing. Stop viewing first.")
    return g.viewer


def _apply_impersonation(actual_viewer: Viewer) -> Viewer:
    competition_id, team_id = session.get("view_as", (None, None))
    if not actual_viewer.is_organizer or competition_id != actual_viewer.competition.id:
        return actual_viewer
    team = team_id and get_db().get(Team, team_id)
    return replace(actual_viewer, team=team, is_organizer=False, is_impersonating=True)


def get_client_ip() -> str:
    """Return the client's IP address; for IPv6 its /64 network, which one user typically controls."""
    try:
        ip_address = ipaddress.ip_address(request.remote_addr or "")
    except ValueError:
        return "unknown"
    if isinstance(ip_address, ipaddress.IPv4Address):
        return str(ip_address)
    return str(ip_address.ipv4_mapped or ipaddress.ip_network((ip_address.packed, 64), strict=False))


def build_absolute_url(endpoint: str, **values: Any) -> str:
    return (get_settings().base_url or request.host_url.rstrip("/")) + url_for(endpoint, **values)
