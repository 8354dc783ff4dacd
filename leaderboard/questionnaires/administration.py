"""Export all answers, and remind the teams that have not answered."""

import codecs

from sqlalchemy.orm import Session

from leaderboard.core.errors import Conflict
from leaderboard.core.settings import Settings
from leaderboard.database.transactions import write_transaction
from leaderboard.mail import outbox
from leaderboard.models import NO_UPLOAD, Mail
from leaderboard.policy.answers import load_answers
from leaderboard.policy.audit_log import log_organizer_action
from leaderboard.policy.viewer import Viewer
from leaderboard.questionnaires.progress import TeamProgress, describe_missing_answers, list_progress
from leaderboard.teams.notifications import require_mail_server
from scorer.messages import format_count
from scorer.report.escaping import escape_formula
from scorer.tables import write_csv


def list_unanswered_teams(db: Session, organizer: Viewer) -> list[TeamProgress]:
    organizer.require_organizer()
    answers = load_answers(db, organizer.competition.id)
    return [each for each in list_progress(db, organizer.competition, answers) if each.needs_answers]


def remind_teams(db: Session, organizer: Viewer, settings: Settings) -> list[Mail]:
    """Queue one mail for each team that lacks answers and has a member."""
    require_mail_server(settings)
    competition = organizer.competition
    teams = [each for each in list_unanswered_teams(db, organizer) if each.team.members]
    if not teams:
        raise Conflict("No team with a member lacks a required answer.")
    bodies = {each.team: _build_reminder_body(settings, each) for each in teams}
    with write_transaction(db):
        log_organizer_action(db, organizer, f"Reminded {format_count(len(teams), 'team')} of missing answers")
        return [
            outbox.queue_mail(db, team.members, f"Answers are missing for {team.name}", body, competition)
            for team, body in bodies.items()
        ]


def _build_reminder_body(settings: Settings, progress: TeamProgress) -> str:
    competition = progress.team.competition
    paragraphs = [
        f"The organizers of {competition.title} ask your team {progress.team.name} for these answers:",
        "\n".join(f"- {line}" for line in describe_missing_answers(progress)),
    ]
    titles = [phase.title for phase in competition.phases if phase.requires_answers and not phase.results_at]
    if titles:
        paragraphs.append(f"Runs without them are left out of the official ranking of {', '.join(titles)}.")
    return "\n\n".join([*paragraphs, f"{settings.base_url}/c/{competition.slug}/answers"])


def build_answers_csv(db: Session, organizer: Viewer) -> bytes:
    """Return one row for each upload, and one for each team without an upload. Formulas are escaped."""
    organizer.require_organizer()
    answers, rows = load_answers(db, organizer.competition.id), []
    for progress in list_progress(db, organizer.competition, answers):
        team = progress.team
        for upload in progress.uploads[::-1] or (None,):
            row, upload_id = [team.name, team.effective_status], upload.upload_id if upload else NO_UPLOAD
            if upload:
                is_active = "yes" if upload.is_active else "no"
                row += [upload.phase.slug, upload.entry.slug, str(upload.number), upload.name, is_active]
            else:
                row += [""] * 5
            row.append(" ".join(each.slug for each in answers.list_missing(team.id, upload_id)))
            rows.append(row + [answers.get_value(each, team.id, upload_id) for each in answers.questions])
    header = ["team", "status", "phase", "task", "run", "run_name", "active", "missing"]
    header += [f"{question.questionnaire}.{question.slug}" for question in answers.questions]
    # The byte-order mark is what makes Excel read UTF-8.
    return codecs.BOM_UTF8 + write_csv(header, ([escape_formula(cell) for cell in row] for row in rows))
