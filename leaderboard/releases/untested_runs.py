"""Add to a task's result the runs that have stored scores but no recoverable predictions.

They are ranked and get intervals. No paired test is possible, so each of their p-values is 1.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from sqlalchemy.orm import Session

from leaderboard.releases.inputs import TaskInputs
from leaderboard.storage.run_scores import load_part_runs
from leaderboard.storage.task_versions import load_split_scorer
from scorer.messages import format_count, format_list
from scorer.report.render.breakdown_tables import get_first_scores
from scorer.report.results.task_result import TaskResult
from scorer.stats.comparison import Comparison, extend_ranking, rank_tested_runs
from scorer.stats.scores import Scores
from scorer.task_types.metric import Interval


def add_unrecoverable_runs(db: Session, result: TaskResult, inputs: TaskInputs) -> TaskResult:
    """Add the runs of `inputs` that count but are not in `result`."""
    scores = {run.name: run.scores for run in result.all_runs.runs}
    intervals = {run.name: run.interval for run in result.all_runs.runs}
    added = {str(run.id): run for run in inputs.runs if run.counted_in and str(run.id) not in scores}
    if not added:
        return result
    scorer, metric = load_split_scorer(db, inputs.version, inputs.split), result.metric
    known_slices = get_first_scores(result.all_runs).slices
    empty_slices = {name: Scores({}, {}, each.item_count) for name, each in known_slices.items()}
    for run_id, (evaluator, predictions) in load_part_runs(db, map(int, added), scorer, inputs.part):
        scores[str(run_id)] = replace(evaluator.score(predictions), slices=empty_slices)
        run_intervals = evaluator.compute_intervals(predictions, **result.by_team.settings, metrics=[metric])
        intervals[str(run_id)] = run_intervals[metric]

    official = {key: scores[key] for key, run in added.items() if run.official_in}
    baseline_keys = {key for key, run in added.items() if not run.team_id}
    by_team = _insert_runs(result.by_team, official, intervals, baseline_keys)
    others = {key: scores[key] for key in scores.keys() - {run.name for run in by_team.runs}}
    values = format_list(f"{scores[key].values[metric]:.4f}" for key in added)
    note = (
        f"The predictions of {format_count(len(added), 'run')} ({values}) cannot be read from the "
        "stored file. Such a run keeps its stored score, which no later label correction changes. It cannot "
        "be tested, so no difference from it is significant."
    )
    return replace(
        result,
        by_team=by_team,
        all_runs=extend_ranking(by_team, others, intervals),
        team_by_run={
            **result.team_by_run,
            **{key: str(run.team_id) for key, run in added.items() if run.team_id},
        },
        notes=(note,),
    )


def _insert_runs(
    tested: Comparison,
    scores: Mapping[str, Scores],
    intervals: Mapping[str, Interval],
    baseline_keys: set[str],
) -> Comparison:
    ranking = extend_ranking(tested, scores, intervals)
    rows = [replace(row, baseline=True) if row.name in baseline_keys else row for row in ranking.runs]
    indices = {row.name: index for index, row in enumerate(rows)}
    tested_indices = np.array([indices[row.name] for row in tested.runs], int)
    p_values = np.ones((len(rows), len(rows)))
    p_values[np.ix_(tested_indices, tested_indices)] = np.reshape(tested.p_values, (len(tested.runs),) * 2)
    return rank_tested_runs(tested, rows, p_values)
