"""The text of a deadline reminder. It holds no score, and nothing that depends on a hidden one."""

from datetime import datetime

from sqlalchemy.orm import Session

from leaderboard.core import clock
from leaderboard.core.settings import Settings
from leaderboard.models import Phase, Team
from leaderboard.models.competitions import list_entries
from leaderboard.policy import quota, schedule
from leaderboard.policy.answers import load_answers
from leaderboard.policy.schedule import TaskOrTrack
from leaderboard.policy.viewer import Viewer
from leaderboard.questionnaires.progress import TeamProgress, describe_missing_answers, list_progress
from leaderboard.runs.counted_runs import get_counted_runs
from scorer.messages import format_count


def describe_deadline(phase: Phase, deadline: datetime) -> str:
    """Give the time in UTC, and in the organizer's time zone or else in AoE."""
    zone = clock.get_zone("AoE" if phase.zone == "UTC" else phase.zone)
    return f"{clock.format_timestamp(deadline)} ({clock.format_timestamp(deadline, zone)})"


def build_reminder(
    db: Session, settings: Settings, phase: Phase, team: Team, deadline: datetime
) -> tuple[str, str]:
    """Return the subject and the body."""
    competition = phase.competition
    (progress,) = list_progress(db, competition, load_answers(db, competition.id), [team], phase)
    opening = f"{phase.title} of {competition.title} closes on {describe_deadline(phase, deadline)}."
    if deadline != phase.closes_at:
        opening += " This includes your team's extension."
    paragraphs = [
        opening,
        f"Your team {team.name}, as of {clock.format_timestamp(clock.now())}:",
        "\n".join(
            f"- {each.title}: {_describe_runs(db, phase, each, progress)}"
            for each in list_entries(phase.tasks)
        ),
        schedule.describe_ranked_run(phase),
    ]
    url = f"{settings.base_url}/c/{competition.slug}"
    if lines := describe_missing_answers(progress):
        consequence = " Runs without them are left out of the official ranking." * phase.requires_answers
        paragraphs.append(f"Required answers are missing.{consequence}")
        paragraphs.append("\n".join([*(f"- {line}" for line in lines), f"{url}/answers"]))
    paragraphs += [
        f"Submit a run: {url}/submit",
        f"To stop these reminders: {settings.base_url}/account#mail",
    ]
    return f"{phase.title} closes on {clock.format_timestamp(deadline)}", "\n\n".join(paragraphs)


def _describe_runs(db: Session, phase: Phase, entry: TaskOrTrack, progress: TeamProgress) -> str:
    team = progress.team
    if uploads := [upload for upload in progress.uploads if upload.entry is entry]:
        counted_runs = get_counted_runs(db, Viewer(phase.competition), phase, entry, team.id)
        newest = f"The newest is run {uploads[0].number} ({uploads[0].name})."
        sentences = [f"{format_count(len(uploads), 'run')} submitted.", newest]
        sentences.append(counted_runs.summary or "None of them counts.")
    else:
        sentences = ["No run submitted."]
    remaining_count = quota.get_run_quota(db, phase, entry, team, clock.now()).remaining_count
    if remaining_count is not None:
        sentences.append(f"{format_count(remaining_count, 'run')} left.")
    return " ".join(sentences)
