"""The compact JSON form of a result's rankings.

`Comparison.as_dict` is meant to be read. A stored result has thousands of runs, so here each run's scores
appear once, without their keys, and a confusion matrix has only its nonzero cells.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import batched
from typing import Any

import numpy as np

from scorer.stats.comparison import Comparison, RankedRun
from scorer.stats.scores import Scores
from scorer.task_types.metric import ClassScores, Metric

# The metrics, the labels, the classes that have scores, and the size of the confusion matrix.
type _Schema = tuple[tuple[Metric, ...], tuple[str, ...], tuple[str, ...], int]


def pack_comparisons(comparisons: Sequence[Comparison]) -> dict[str, Any]:
    """A run that is in several of `comparisons` must have the same scores in each."""
    schemas: dict[_Schema, int] = {}
    scores = {run.name: run.scores for comparison in comparisons for run in comparison.runs}
    packed_scores = {name: _pack_scores(run_scores, schemas) for name, run_scores in scores.items()}
    return {
        "schemas": [
            [{metric.name: metric.as_dict() for metric in metrics}, list(labels), list(classes), size]
            for metrics, labels, classes, size in schemas
        ],
        "scores": packed_scores,
        "comparisons": list(map(_pack_comparison, comparisons)),
    }


def unpack_comparisons(data: Mapping[str, Any]) -> list[Comparison]:
    schemas = [
        ({name: Metric.from_dict(name, info) for name, info in metrics.items()}, tuple(labels), classes, size)
        for metrics, labels, classes, size in data["schemas"]
    ]

    def unpack_scores(row: Sequence[Any]) -> Scores:
        schema_index, item_count, values, class_values, cells, counts, tasks, slices = row
        metrics, labels, classes, size = schemas[schema_index]
        confusion = np.zeros((size, size), np.int64)
        confusion.flat[cells] = counts
        class_scores = (ClassScores(*values) for values in batched(class_values, 4, strict=True))
        return Scores(
            dict(zip(metrics, values, strict=True)),
            metrics,
            item_count,
            labels,
            confusion,
            per_class=dict(zip(classes, class_scores, strict=True)),
            tasks={name: unpack_scores(task) for name, task in tasks.items()},
            slices={name: unpack_scores(subset) for name, subset in slices.items()},
        )

    scores = {name: unpack_scores(row) for name, row in data["scores"].items()}
    return [_unpack_comparison(comparison, scores) for comparison in data["comparisons"]]


def _pack_scores(scores: Scores, schemas: dict[_Schema, int]) -> list[Any]:
    schema = tuple(scores.metrics.values()), scores.labels, tuple(scores.per_class), len(scores.confusion)
    cells = np.flatnonzero(scores.confusion)
    return [
        schemas.setdefault(schema, len(schemas)),
        scores.item_count,
        [scores.values[name] for name in scores.metrics],
        [value for c in scores.per_class.values() for value in (c.precision, c.recall, c.f1, c.support)],
        cells.tolist(),
        scores.confusion.take(cells).tolist(),
        {name: _pack_scores(task, schemas) for name, task in scores.tasks.items()},
        {name: _pack_scores(subset, schemas) for name, subset in scores.slices.items()},
    ]


def _pack_comparison(comparison: Comparison) -> dict[str, Any]:
    """P-values are symmetric and have few distinct values, so each pair is an index into those."""
    pairs = [value for index, row in enumerate(comparison.p_values) for value in row[index:]]
    distinct_values, codes = np.unique(pairs, return_inverse=True)
    rows = [
        [
            *(run.name, run.baseline, run.rank, run.rank_interval and list(run.rank_interval)),
            *(run.score, list(run.interval), run.p_value_vs_best, run.indistinguishable_from_best),
        ]
        for run in comparison.runs
    ]
    settings = replace(comparison, runs=(), p_values=()).as_dict()
    return settings | {"rows": rows, "distinct_p_values": distinct_values.tolist(), "pairs": codes.tolist()}


def _unpack_comparison(data: Mapping[str, Any], scores: Mapping[str, Scores]) -> Comparison:
    runs = tuple(
        RankedRun(
            name, baseline, rank, ranks and tuple(ranks), score, tuple(bounds), p, is_tied, scores[name]
        )
        for name, baseline, rank, ranks, score, bounds, p, is_tied in data["rows"]
    )
    size = len(runs) if data["pairs"] else 0
    codes, (rows, columns) = np.zeros((size, size), np.intp), np.triu_indices(size)
    codes[rows, columns] = codes[columns, rows] = data["pairs"]
    # An object array shares each float between its pairs, which takes a quarter of the memory.
    p_values = np.array(data["distinct_p_values"], object)[codes]
    return replace(Comparison.from_dict(data), runs=runs, p_values=tuple(map(tuple, p_values.tolist())))
