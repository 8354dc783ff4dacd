"""`scorer.compare`: the Python equivalent of `scorer compare`.

scorer.compare("gold.csv", {"svm": "svm.csv", "bert": "bert.csv"}).p_value("svm", "bert")
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from scorer.api import GoldSource, LabelSource, convert_to_gold, convert_to_runs
from scorer.errors import InputError, prefix_errors
from scorer.report.inputs import Entry, build_report_data
from scorer.report.results.task_result import compare_entries
from scorer.report.roster import make_unique_names
from scorer.stats.comparison import Comparison
from scorer.stats.resampling import DEFAULT_LEVEL, DEFAULT_RESAMPLES


def compare(
    gold: GoldSource,
    runs: Mapping[str, LabelSource] | Iterable[str | PathLike[str]],
    *,
    metric: str | None = None,
    part: str | None = None,
    baselines: Collection[str] = (),
    resamples: int = DEFAULT_RESAMPLES,
    seed: int = 0,
    level: float = DEFAULT_LEVEL,
    **gold_options: Any,
) -> Comparison:
    """Rank and test `runs`: a list of paths, or a map from name to any run that `score` accepts.

    `baselines` holds run names. `gold_options` are the keyword arguments of `load_gold`.
    """
    runs_by_name: Mapping[str, LabelSource]
    if isinstance(runs, Mapping):
        runs_by_name = {
            str(name): list(run) if isinstance(run, Iterator) else run for name, run in runs.items()
        }
    else:
        paths = [Path(runs)] if isinstance(runs, str | PathLike) else [Path(path) for path in runs]
        runs_by_name = dict(zip(make_unique_names(paths), paths, strict=True))
    if unknown := sorted(set(baselines).difference(runs_by_name)):
        raise InputError(f"The baseline {unknown[0]!r} is not one of the runs: {', '.join(runs_by_name)}.")
    loaded_gold = convert_to_gold(gold, run=next(iter(runs_by_name.values()), None), **gold_options)
    fingerprint, entries = loaded_gold.compute_fingerprint(part), []
    for name, source in runs_by_name.items():
        with prefix_errors("" if isinstance(source, str | PathLike) else name):
            run = convert_to_runs(source, loaded_gold.items, gold_options.get("encoding"))
        targets = {task: run[task].targets for task in run} if isinstance(run, Mapping) else run.targets
        entries.append(Entry(name, name, targets, is_baseline=name in baselines))
    data = build_report_data(loaded_gold, "The gold", part=part).select_metric(metric)
    return compare_entries(
        data, entries, fingerprint=fingerprint, resamples=resamples, seed=seed, level=level
    )
