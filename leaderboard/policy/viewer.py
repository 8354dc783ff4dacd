"""The user behind a request, with their role and team in one competition."""

from dataclasses import dataclass

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from leaderboard.core import validation
from leaderboard.core.errors import Forbidden, NotFound, Unauthorized
from leaderboard.models import Competition, Membership, Phase, TaskRow, Team, TeamStatus, TrackRow, User
from leaderboard.models.competitions import list_entries
from leaderboard.policy.schedule import TaskOrTrack, list_phases
from leaderboard.storage.competition_cache import find_competition

_SELECT_CURRENT_TEAM_ID = select(Membership.team_id).filter_by(
    competition_id=bindparam("competition"), user_id=bindparam("user"), left_at=None
)
_SELECT_CURRENT_TEAM = select(Team).where(Team.id == _SELECT_CURRENT_TEAM_ID.scalar_subquery())


@dataclass(frozen=True)
class Viewer:
    """`Viewer(competition)` is anonymous; with only `is_organizer=True`, it is the command line."""

    competition: Competition
    user: User | None = None
    team: Team | None = None
    is_organizer: bool = False
    is_impersonating: bool = False  # an organizer who views the site as a team, read-only

    def get_task(self, slug: str) -> TaskRow:
        if isinstance(subject := self.get_task_or_track(slug), TaskRow):
            return subject
        slugs = ", ".join(task.slug for task in subject.tasks)
        raise NotFound(f"{subject.title} is a track. Name one of its tasks: {slugs}.")

    def get_track(self, slug: str) -> TrackRow:
        if isinstance(subject := self.get_task_or_track(slug), TrackRow):
            return subject
        raise NotFound(f"{subject.title} is a task, not a track.")

    def get_task_or_track(self, slug: str) -> TaskOrTrack:
        entries = list_entries(self.competition.tasks)
        for subject in (*entries, *self.competition.tasks):
            if subject.slug == slug:
                return subject
        slugs = ", ".join(entry.slug for entry in entries) or "none"
        raise NotFound(f"{self.competition.title} has no task {slug!r}. Its tasks: {slugs}.")

    def get_phase(self, slug: str, task: TaskOrTrack | None = None) -> Phase:
        phases = list_phases(task) if task else self.competition.phases
        for phase in phases:
            if phase.slug == slug:
                return phase
        slugs = ", ".join(phase.slug for phase in phases) or "none"
        raise NotFound(f"{(task or self.competition).title} has no phase {slug!r}. Its phases: {slugs}.")

    def require_user(self) -> User:
        if self.user is None:
            raise Unauthorized("Log in first.")
        return self.user

    def require_organizer(self) -> None:
        if not self.is_organizer:
            self.require_user()
            raise Forbidden("Only this competition's organizers can do that.")

    def require_team(self) -> Team:
        self.require_user()
        if self.team is None:
            raise Forbidden(f"Create or join a team in {self.competition.title} first.")
        return self.team

    @property
    def team_inactive_reason(self) -> str | None:
        """Why the viewer's team cannot download data or submit runs, or None if it can."""
        if self.team is None:
            return None
        if self.team.withdrawn_at:
            return "Your team has withdrawn."
        return {
            TeamStatus.PENDING: "Your team is waiting for the organizers' approval.",
            TeamStatus.DISQUALIFIED: "Your team has been disqualified.",
        }.get(self.team.status)

    def require_active_team(self) -> Team:
        team = self.require_team()
        if self.team_inactive_reason:
            raise Forbidden(self.team_inactive_reason)
        return team

    def require_organizer_or_active_team(self) -> None:
        if not self.is_organizer:
            self.require_active_team()


def require_host(user: User) -> User:
    if not user.can_host:
        raise Forbidden("Ask the site's first organizer for the right to create competitions.")
    return user


def find_current_team(db: Session, competition: Competition, user: User) -> Team | None:
    return db.scalar(_SELECT_CURRENT_TEAM, {"competition": competition.id, "user": user.id})


def get_competition(db: Session, slug: str) -> Competition:
    if validation.is_slug(slug) and (competition := find_competition(db, slug)):
        return competition
    raise _create_not_found_error(slug)


def load_viewer(db: Session, slug: str, user: User | None) -> Viewer:
    """Raise NotFound for a draft too, unless `user` organizes it."""
    competition = get_competition(db, slug)
    team = find_current_team(db, competition, user) if user else None
    if user and not team and user in competition.organizers:
        return Viewer(competition, user, is_organizer=True)
    if not competition.is_public:
        raise _create_not_found_error(slug)
    return Viewer(competition, user, team)


def _create_not_found_error(slug: str) -> NotFound:
    return NotFound(f"There is no competition {slug!r}.")
