"""The stored content of a release: every score, rank and p-value, and no team or run name."""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sqlalchemy import select
from sqlalchemy.orm import Session

from leaderboard.core.caching import get_or_compute
from leaderboard.core.errors import Conflict
from leaderboard.models import Phase, Release
from leaderboard.models.competitions import list_entries
from leaderboard.releases.changes import RankingChange, diff_results
from leaderboard.releases.inputs import TaskInputs, load_migrated_checksums
from leaderboard.releases.task_results import compute_result
from scorer.report.results.task_result import TaskResult

_COMPRESSION_LEVEL = 4  # 6% larger than zlib's default, in less than half the time
# Stored format. Podium 0.1 wrote only the first seven keys.
_CHANGE_KEYS = (
    "task", "key", "baseline", "rank_before", "rank_after", "score_before", "score_after",
    "differs_from_best_before", "differs_from_best_after", "changed_verdict_count", "category",
)  # fmt: skip


@dataclass(frozen=True)
class Snapshot:
    """Teams and runs are keyed by their ids, and a result's name is the slug of its task or track."""

    results: Sequence[TaskResult]
    versions: Mapping[str, str]  # each task's checksum, which is as secret as its gold
    changes: Sequence[RankingChange]

    def to_bytes(self) -> bytes:
        document = {
            "results": [result.as_dict() for result in self.results],
            "versions": self.versions,
            "changes": [{key: getattr(change, key) for key in _CHANGE_KEYS} for change in self.changes],
        }
        return zlib.compress(json.dumps(document, separators=(",", ":")).encode(), _COMPRESSION_LEVEL)

    @classmethod
    def from_bytes(cls, content: bytes) -> Snapshot:
        document = json.loads(zlib.decompress(content))
        return cls(
            [TaskResult.from_dict(result) for result in document["results"]],
            document["versions"],
            [RankingChange(**change) for change in document["changes"]],
        )


def load_snapshot(db: Session, release: Release) -> Snapshot:
    def load() -> Snapshot:
        content = db.scalar(select(Release.content).filter_by(sha256=release.sha256).limit(1))
        if content is None:
            raise Conflict("This preview has just been replaced. Open the new one.")
        snapshot, checksums = Snapshot.from_bytes(content), load_migrated_checksums(db)
        versions = {task: checksums.get(sha256, sha256) for task, sha256 in snapshot.versions.items()}
        return replace(snapshot, versions=versions)

    return get_or_compute(db, "snapshots", release.sha256, load, max_size=8)


def build_snapshot(
    db: Session, phase: Phase, inputs: Sequence[TaskInputs], previous: Snapshot | None
) -> Snapshot:
    """Compute every task's result. It is slow, so call it outside the write transaction."""
    results = list(map(partial(compute_result, db), list_entries(phase.tasks), inputs, strict=True))
    changes = list(diff_results(previous.results, results)) if previous else []
    return Snapshot(
        results,
        {task.task: task.version for subject in inputs for task in subject.tasks or [subject]},
        changes,
    )
