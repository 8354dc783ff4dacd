"""Create competitions, and edit their settings, pages and announcements."""

from dataclasses import asdict, dataclass

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from leaderboard.core import validation
from leaderboard.core.errors import Conflict, NotFound
from leaderboard.database import revisions
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Announcement, Competition, Page, Registration, User
from leaderboard.policy.audit_log import log_organizer_action
from leaderboard.policy.exposure.guard import guard_exposure, warm_search_cache
from leaderboard.policy.viewer import Viewer, require_host
from scorer.errors import InputError

MAX_MARKDOWN_LENGTH = 100_000


@dataclass(frozen=True)
class CompetitionSettings:
    """The field names are also Competition attributes, form fields and stored keys of the bundle."""

    title: str
    summary: str = ""
    overview: str = ""
    agreement: str = ""
    registration: Registration = Registration.OPEN
    team_size: int = 5
    offensive: bool = True

    @classmethod
    def from_competition(cls, competition: Competition) -> CompetitionSettings:
        return cls(**{name: getattr(competition, name) for name in cls.__dataclass_fields__})

    def validate(self) -> CompetitionSettings:
        """Return a normalized copy, or raise InputError."""
        if not 1 <= self.team_size <= 100:
            raise InputError(f"The team size must be between 1 and 100; got {self.team_size}.")
        return CompetitionSettings(
            validation.clean_line(self.title, "The title", 120),
            validation.clean_line(self.summary, "The summary", 300, required=False),
            validation.clean_text(self.overview, "The overview", MAX_MARKDOWN_LENGTH),
            validation.clean_text(self.agreement, "The data agreement", MAX_MARKDOWN_LENGTH),
            Registration(self.registration),
            self.team_size,
            self.offensive,
        )


def list_visible_competitions(db: Session, user: User | None) -> list[Competition]:
    """List the public competitions and the drafts that `user` organizes, newest first."""
    is_visible: ColumnElement[bool] = Competition.is_public.is_(True)
    if user:
        is_visible |= Competition.organizers.any(User.id == user.id)
    return list(db.scalars(select(Competition).where(is_visible).order_by(Competition.id.desc())))


def create_competition(db: Session, user: User | None, slug: str, settings: CompetitionSettings) -> Viewer:
    """Create a draft, and return its organizer. `user` is None on the command line."""
    if user:
        require_host(user)
    slug = validation.clean_slug(slug, "The short name")
    with write_transaction(db):
        _require_unused_slug(db, slug)
        competition = Competition(slug=slug, organizers=[user] if user else [], **asdict(settings.validate()))
        competition.revision = revisions.get_first_revision(db)
        db.add(competition)
        db.flush()
        organizer = Viewer(competition, user, is_organizer=True)
        log_organizer_action(db, organizer, "Created the competition")
    return organizer


def update_settings(db: Session, organizer: Viewer, settings: CompetitionSettings) -> None:
    with write_transaction(db):
        for name, value in asdict(settings.validate()).items():
            if getattr(organizer.competition, name) != value:
                setattr(organizer.competition, name, value)
                log_organizer_action(db, organizer, f"Changed the setting: {name.replace('_', ' ')}")


def set_public(db: Session, organizer: Viewer, is_public: bool, *, override: str = "") -> None:
    if is_public:
        warm_search_cache(db, organizer.competition)
    with guard_exposure(db, organizer, override):
        organizer.competition.is_public = is_public
        action = "Opened the competition to the public" if is_public else "Made it a draft again"
        log_organizer_action(db, organizer, action)


def rename_competition(db: Session, organizer: Viewer, slug: str) -> None:
    """Change a draft's slug, which is part of its URLs."""
    slug, competition = validation.clean_slug(slug, "The short name"), organizer.competition
    with write_transaction(db):
        if competition.is_public or any(phase.results_at for phase in competition.phases):
            raise Conflict("Only a draft without results can be renamed, since others link to its URL.")
        if slug != competition.slug:
            _require_unused_slug(db, slug)
            log_organizer_action(db, organizer, f"Renamed the competition from {competition.slug} to {slug}")
            competition.slug = slug


def _require_unused_slug(db: Session, slug: str) -> None:
    if db.scalar(select(Competition.id).filter_by(slug=slug)):
        raise Conflict(f"The short name {slug} is taken.")


def get_page(viewer: Viewer, slug: str) -> Page:
    for page in viewer.competition.pages:
        if page.slug == slug:
            return page
    raise NotFound(f"There is no page {slug!r}.")


def save_page(
    db: Session, organizer: Viewer, slug: str, title: str, body: str, *, page: Page | None = None
) -> None:
    """Update `page`, or add a page if it is None."""
    slug, title = validation.clean_slug(slug, "The short name"), validation.clean_line(title, "The title", 60)
    body = validation.clean_text(body, "The page", MAX_MARKDOWN_LENGTH)
    with write_transaction(db):
        pages = organizer.competition.pages
        if any(other.slug == slug and other is not page for other in pages):
            raise Conflict(f"There is already a page named {slug}.")
        if page is None:
            pages.append(page := Page())
        page.slug, page.title, page.body = slug, title, body
        log_organizer_action(db, organizer, f"Saved the page {slug}")


def delete_page(db: Session, organizer: Viewer, slug: str) -> None:
    with write_transaction(db):
        organizer.competition.pages.remove(get_page(organizer, slug))
        log_organizer_action(db, organizer, f"Deleted the page {slug}")


def add_announcement(db: Session, organizer: Viewer, title: str, body: str) -> None:
    title = validation.clean_line(title, "The title", 150)
    body = validation.clean_text(body, "The text", MAX_MARKDOWN_LENGTH)
    with write_transaction(db):
        organizer.competition.announcements.insert(0, Announcement(title=title, body=body))
        log_organizer_action(db, organizer, f"Announced: {title}")


def get_announcement(viewer: Viewer, announcement_id: int) -> Announcement:
    for announcement in viewer.competition.announcements:
        if announcement.id == announcement_id:
            return announcement
    raise NotFound(f"There is no announcement {announcement_id}.")


def delete_announcement(db: Session, organizer: Viewer, announcement_id: int) -> None:
    with write_transaction(db):
        announcement = get_announcement(organizer, announcement_id)
        organizer.competition.announcements.remove(announcement)
        log_organizer_action(db, organizer, f"Deleted the announcement: {announcement.title}")
