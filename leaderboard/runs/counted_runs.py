"""Tell a team which of its runs count, from only the scores that it may see."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from sqlalchemy.orm import Session

from leaderboard.models import Phase
from leaderboard.policy import schedule, visibility
from leaderboard.policy.schedule import TaskOrTrack
from leaderboard.policy.viewer import Viewer
from leaderboard.runs.run_selection import ScoredUpload
from leaderboard.runs.scored_uploads import load_team_uploads
from leaderboard.runs.standings import build_rule
from leaderboard.storage.split_scorer import PartValues
from scorer.messages import format_list

type RunStatus = Literal["counts", "candidate", "unanswered", "no"]


@dataclass(frozen=True)
class CountedRuns:
    """Which of one team's active runs count in a task or track, as far as the viewer may know."""

    run_statuses: Mapping[int, RunStatus]
    uploads: Mapping[int, ScoredUpload]
    has_mean: bool  # False if the team has uploads, but no complete one counts
    category_only_ids: frozenset[int] = frozenset()  # of the uploads that cannot count overall

    def get_status(self, run_id: int) -> RunStatus:
        """A "candidate" is one of several runs, of which the best on a hidden score counts."""
        return self.run_statuses.get(run_id, "no")

    def get_scores(self, upload_id: int) -> dict[int, PartValues]:
        """Return the visible scores of an upload's runs by run id, or nothing unless it is active."""
        if (upload := self.uploads.get(upload_id)) is None:
            return {}
        return {
            run_id: {
                part: dict(by_task[task_id]) for part, by_task in upload.scores.items() if task_id in by_task
            }
            for task_id, run_id in upload.run_ids.items()
        }

    def get_upload_status(self, upload_id: int) -> RunStatus | Literal["partly"]:
        """An upload counts "partly" if it may count in only some of its tasks."""
        run_ids = self.uploads[upload_id].run_ids.values() if upload_id in self.uploads else ()
        statuses = set(map(self.get_status, run_ids)) or {"no"}
        if len(statuses) == 1:
            return statuses.pop()
        if statuses == {"counts", "candidate"}:
            return "candidate"
        return "unanswered" if statuses == {"unanswered", "no"} else "partly"

    @property
    def summary(self) -> str:
        """Sentences for the team, such as "Run 3 counts." It is empty if the team has no active run."""
        numbers: dict[str, list[str]] = {}
        category_sentences = []
        for upload in self.uploads.values():
            status = self.get_upload_status(upload.id)
            if status == "counts" and upload.id in self.category_only_ids:
                category_sentences.append(
                    f"Run {upload.number} counts only in the category {upload.category}."
                )
            else:
                numbers.setdefault(status, []).append(str(upload.number))
        sentences = [
            templates[len(numbers[status]) > 1].format(format_list(numbers[status]))
            for status, templates in _STATUS_SENTENCES.items()
            if status in numbers
        ] + category_sentences
        if not self.has_mean:
            sentences.append("No run that counts has every task, so the team is not ranked on the mean.")
        return " ".join(sentences)


# For one run and for several.
_STATUS_SENTENCES = {
    "counts": ("Run {} counts.", "Runs {} count."),
    "candidate": ("Run {} counts where it scores best.", "Of runs {}, the best counts."),
    "partly": ("Run {} counts only in some of its tasks.", "Runs {} count only in some of their tasks."),
    "unanswered": (
        "Run {} cannot count until the required questions are answered.",
        "Runs {} cannot count until the required questions are answered.",
    ),
}
_STATUS_PRIORITY: tuple[RunStatus, ...] = ("no", "unanswered", "candidate", "counts")


def get_counted_runs(
    db: Session, viewer: Viewer, phase: Phase, subject: TaskOrTrack, team_id: int
) -> CountedRuns:
    """Load only the scores that `viewer` may see, so that the result cannot depend on any other.

    A run counts if it does overall or in its category. The team's own status is not considered.
    """
    tasks, ranked_part = schedule.list_upload_tasks(subject), schedule.get_ranked_part(phase, subject)
    rule, parts = build_rule(phase, tasks), visibility.get_score_visibility(viewer, phase, subject).parts
    uploads = load_team_uploads(db, phase, tasks, parts, team_id)
    statuses: dict[int, RunStatus] = {}
    category_only_ids = {upload.id for upload in uploads}
    for category in {None, *(upload.category for upload in uploads)}:
        for task_id, (candidates, compared_ids, is_answered) in rule.list_candidates(
            uploads, category
        ).items():
            if task_id is None:
                continue
            if is_answered and (best := rule.find_best(candidates, ranked_part, compared_ids)):
                candidates = [best]
            status: RunStatus = "counts" if len(candidates) == 1 else "candidate"
            if category is None:
                category_only_ids.difference_update(upload.id for upload in candidates)
            for upload in candidates:
                run_id = upload.run_ids[task_id]
                both = (status if is_answered else "unanswered", statuses.get(run_id, "no"))
                statuses[run_id] = max(both, key=_STATUS_PRIORITY.index)
    has_mean = len(tasks) == 1 or not uploads or None in rule.list_candidates(uploads)
    return CountedRuns(
        statuses, {upload.id: upload for upload in uploads}, has_mean, frozenset(category_only_ids)
    )
