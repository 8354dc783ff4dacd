"""The ranked-run rule, applied to one team's uploads. A task outside a track is a track of one task."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from leaderboard.models import Part, RankedRun
from scorer.stats.ranking import select_best_runs


class UploadOwner(NamedTuple):
    """All None for a baseline."""

    team_id: int | None
    team_name: str | None
    anonymous: bool | None
    withdrawn_at: datetime | None
    is_example: bool | None


@dataclass(frozen=True, eq=False, slots=True)
class ScoredUpload:
    """An active upload. `run_ids` and each part's `scores` are keyed by task id."""

    id: int
    number: int
    name: str
    received_at: datetime
    chosen: bool
    owner: UploadOwner
    run_ids: dict[int, int]
    scores: dict[Part, dict[int, Mapping[str, float]]]
    category: str | None = None
    is_answered: bool = True


class Candidates(NamedTuple):
    """The uploads that can rank a team: the best of them does."""

    uploads: Sequence[ScoredUpload]
    compared_task_ids: tuple[int, ...]  # "best" means the best mean over these tasks
    is_answered: bool  # False: the team is not ranked until it answers for one of `uploads`


@dataclass(frozen=True)
class SelectionRule:
    """Hashable, so that it can key cached selections."""

    ranked_run: RankedRun
    chosen_runs: int
    fallback_part: Part | None  # with no choice, the best upload on this part counts; if None, the last
    requires_answers: bool
    official_metrics: tuple[tuple[int, str], ...]  # each task's id and metric name
    sign: int  # of the metrics, which share a direction

    @cached_property
    def metric_names(self) -> dict[int, str]:
        return dict(self.official_metrics)

    @cached_property
    def task_ids(self) -> tuple[int, ...]:
        return tuple(self.metric_names)

    def compute_mean(self, upload: ScoredUpload, part: Part, task_ids: Sequence[int]) -> float | None:
        """Return None unless `upload` has a score for each of `task_ids`."""
        scores, names = upload.scores.get(part, {}), self.metric_names
        try:
            return math.fsum([scores[task_id][names[task_id]] for task_id in task_ids]) / len(task_ids)
        except KeyError:
            return None

    def find_best(
        self, uploads: Sequence[ScoredUpload], part: Part, task_ids: Sequence[int]
    ) -> ScoredUpload | None:
        """Among equal scores, the upload that was stored first wins."""
        means = [(self.compute_mean(upload, part, task_ids), upload) for upload in uploads]
        scored = [(self.sign * mean, upload) for mean, upload in means if mean is not None]
        best = select_best_runs(scored, lambda _: None, lambda pair: pair[0])
        return best[0][1] if best else None

    def list_candidates(
        self, uploads: Sequence[ScoredUpload], category: str | None = None
    ) -> dict[int | None, Candidates]:
        """Map each task id that the team entered, and None for the mean, to its candidates.

        `uploads` are one team's, in storage order. No score is read except those on `fallback_part`, which
        teams see, so the result may be shown to the team.
        """
        # The limit applies before the category, because it is the team's limit in the phase.
        chosen = [upload for upload in uploads if upload.chosen][: self.chosen_runs]
        if category is not None:
            uploads = [upload for upload in uploads if upload.category == category]
        if complete := self._apply_rule(uploads, chosen, self.task_ids):
            return dict.fromkeys((None, *self.task_ids), complete)
        by_task: dict[int | None, Candidates] = {}
        for task_id in self.task_ids:
            entered = [upload for upload in uploads if task_id in upload.run_ids]
            if candidates := self._apply_rule(entered, chosen, (task_id,)):
                by_task[task_id] = candidates
        return by_task

    def _apply_rule(
        self, uploads: Sequence[ScoredUpload], chosen: Sequence[ScoredUpload], task_ids: tuple[int, ...]
    ) -> Candidates | None:
        """Return None if no upload that the rule picks has all of `task_ids`."""
        if self.ranked_run is RankedRun.BEST or not uploads:
            picked = uploads
        elif self.ranked_run is RankedRun.CHOSEN and (own := [each for each in chosen if each in uploads]):
            picked = own
        elif self.ranked_run is RankedRun.CHOSEN and self.fallback_part:
            best = self.find_best(uploads, self.fallback_part, task_ids)
            picked = [best] if best else []
        else:
            # A slow upload is stored after one that arrived later, so the id only breaks ties.
            picked = [max(uploads, key=lambda upload: (upload.received_at, upload.id))]
        picked = [upload for upload in picked if all(map(upload.run_ids.__contains__, task_ids))]
        answered = [upload for upload in picked if upload.is_answered or not self.requires_answers]
        return Candidates(answered or picked, task_ids, bool(answered)) if picked else None
