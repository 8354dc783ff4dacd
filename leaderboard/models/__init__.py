"""Every table of the site. Importing this package registers them all."""

from leaderboard.models.accounts import AttemptCount, Role, SiteValue, Token, TokenPurpose, User
from leaderboard.models.base import Base
from leaderboard.models.competitions import (
    Announcement,
    Competition,
    Feedback,
    Grant,
    LogEntry,
    Page,
    Phase,
    RankedRun,
    Registration,
    TaskRow,
    TaskVersion,
    TrackRow,
    organizers,
)
from leaderboard.models.exposure import Exposure, Override
from leaderboard.models.jobs import Job, JobChunk
from leaderboard.models.mail import Delivery, DeliveryStatus, Mail
from leaderboard.models.pending_phases import PendingPhase
from leaderboard.models.questionnaires import NO_UPLOAD, Answer, Question, QuestionKind, Questionnaire
from leaderboard.models.releases import ErrorTag, Release
from leaderboard.models.reminders import QueuedReminder, ReminderSchedule
from leaderboard.models.runs import Part, Run, RunContent, Score
from leaderboard.models.submissions import FormSubmission
from leaderboard.models.teams import AgreementAcceptance, Membership, PendingInvitation, Team, TeamStatus

__all__ = [
    "NO_UPLOAD", "AgreementAcceptance", "Announcement", "Answer", "AttemptCount", "Base", "Competition",
    "Delivery", "DeliveryStatus", "ErrorTag", "Exposure", "Feedback", "FormSubmission", "Grant", "Job",
    "JobChunk", "LogEntry", "Mail", "Membership", "Override", "Page", "Part", "PendingInvitation",
    "PendingPhase", "Phase", "Question", "QuestionKind", "Questionnaire", "QueuedReminder", "RankedRun",
    "Registration", "Release", "ReminderSchedule", "Role", "Run", "RunContent", "Score", "SiteValue",
    "TaskRow", "TaskVersion", "Team", "TeamStatus", "Token", "TokenPurpose", "TrackRow", "User", "organizers",
]  # fmt: skip
