"""The releases that one paper kit or overall table covers: a single one, or each task's last.

The levels of a hierarchy such as OLID's run one after another, so their overview paper spans several phases.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy.orm import Session

from leaderboard.core.errors import NotFound
from leaderboard.models import Phase
from leaderboard.policy.viewer import Viewer
from leaderboard.releases.loading import LoadedRelease, list_released_phases, load_release
from scorer.report.inputs import Names
from scorer.report.results.task_result import TaskResult


@dataclass(frozen=True)
class ReleaseSet:
    releases: Sequence[LoadedRelease]  # in the order of their phases

    @property
    def results(self) -> list[TaskResult]:
        """A task that is in several of the phases takes its result from the last."""
        results_by_task = {result.name: result for loaded in self.releases for result in loaded.results}
        return list(results_by_task.values())

    @property
    def names(self) -> Names:
        all_names = [loaded.names for loaded in self.releases]
        return Names(
            {key: name for names in all_names for key, name in names.teams.items()},
            {key: run for names in all_names for key, run in names.runs.items()},
            {key: text for names in all_names for key, text in names.team_descriptions.items()},
            all_names[-1].questions,
        )

    @property
    def title(self) -> str:
        first = self.releases[0]
        return first.title if len(self.releases) == 1 else first.release.phase.competition.title

    @property
    def note(self) -> str:
        sentences = []
        for loaded in self.releases:
            prefix = f"{loaded.release.phase.title}: " if len(self.releases) > 1 else ""
            sentences += [f"{prefix}{loaded.version_label}.", loaded.note, loaded.change_summary]
        return " ".join(filter(None, sentences))


def list_final_phases(viewer: Viewer) -> list[Phase]:
    """Return the released phases that are the last released phase of some task."""
    released_phases = list_released_phases(viewer)
    last_phases = {task: phase for phase in released_phases for task in phase.tasks}
    return [phase for phase in released_phases if phase in last_phases.values()]


def load_final_releases(db: Session, viewer: Viewer) -> ReleaseSet:
    if phases := list_final_phases(viewer):
        return ReleaseSet([load_release(db, viewer, phase) for phase in phases])
    raise NotFound("No results have been released yet.")
