"""Custom metrics, which installed packages register in the entry-point group `podium.metrics`."""

import functools
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any
lazy from importlib.metadata import entry_points

import numpy as np
from numpy.typing import NDArray

from scorer.errors import InputError
from scorer.messages import format_list
from scorer.task_types.metric import AdditiveMetric, Interval, Targets, WeightedMetric

ENTRY_POINT_GROUP = "podium.metrics"
# Each metric is a top-level key in JSON, beside these.
_RESERVED_NAMES = {"confusion", "gold_column", "intervals", "items", "labels", "mean", "metric", "metrics"}
_RESERVED_NAMES |= {"part", "per_class", "read", "signature", "slices", "task_type", "tasks", "values"}
_PYTHON_CALL_COST = 20

type _ToPython = Callable[[Targets], list[Any]]


@dataclass(frozen=True, kw_only=True)
class CustomMetric:
    """The object that an entry point names. The entry point's name is the metric's name.

    With `compute_statistics(gold, prediction)`, which returns a tuple of numbers for one item, `compute`
    receives their sums as its arguments. Without it, `compute(gold, predictions)` receives two lists,
    which is much slower to resample. `task_types` names the task types that the metric applies to.
    """

    title: str
    compute: Callable[..., float]
    higher_is_better: bool
    bounds: Interval = (-math.inf, math.inf)
    task_types: Collection[str] = ("single-label",)
    compute_statistics: Callable[[Any, Any], Sequence[float]] | None = None


def list_plugin_names() -> list[str]:
    return sorted(entry_points(group=ENTRY_POINT_GROUP).names)


def load_plugin(name: str, task_type: str, to_python: _ToPython) -> AdditiveMetric | WeightedMetric | None:
    """Return the installed metric `name` for targets that `to_python` converts, or None."""
    if (loaded := _load_entry_point(name)) is None:
        return None
    plugin, package = loaded
    task_types = [plugin.task_types] if isinstance(plugin.task_types, str) else plugin.task_types
    if task_type not in task_types:
        raise InputError(f"The metric {name!r} applies to {format_list(task_types)} tasks, not {task_type}.")
    adapter = _PluginAdapter(name, plugin, to_python)
    low, high = map(float, plugin.bounds)
    description = (name, plugin.title, plugin.higher_is_better, (low, high), (f"plugin:{package}",))
    if plugin.compute_statistics is None:
        return WeightedMetric(*description, prepare=adapter.prepare)
    return AdditiveMetric(
        *description,
        compute=adapter.compute_from_totals,
        compute_statistics=adapter.compute_statistics,
        cost=_PYTHON_CALL_COST,
    )


def _load_entry_point(name: str) -> tuple[CustomMetric, str] | None:
    matches = list(entry_points(group=ENTRY_POINT_GROUP, name=name))
    if not matches:
        return None
    packages = [f"{match.dist.name}=={match.dist.version}" for match in matches if match.dist]
    if len(matches) > 1:
        raise InputError(f"{format_list(sorted(packages))} all provide the metric {name!r}. Keep only one.")
    if name in _RESERVED_NAMES or not name.isidentifier():
        raise InputError(
            f"{packages[0]} must rename its metric {name!r}: it is reserved or not an identifier."
        )
    try:
        plugin = matches[0].load()
    except Exception as error:
        raise InputError(f"The metric {name!r} of {packages[0]} cannot be loaded: {error!r}.") from error
    if not isinstance(plugin, CustomMetric):
        raise InputError(f"The metric {name!r} of {packages[0]} must be a scorer.CustomMetric.")
    return plugin, packages[0]


@dataclass(frozen=True)
class _PluginAdapter:
    """Calls a plug-in's scalar functions on arrays. An undefined result becomes NaN."""

    name: str
    plugin: CustomMetric
    to_python: _ToPython

    def compute_statistics(self, gold: Targets, predictions: Targets) -> NDArray[np.float64]:
        assert self.plugin.compute_statistics
        pairs = zip(self.to_python(gold), self.to_python(predictions), strict=True)
        try:
            rows = [self.plugin.compute_statistics(*pair) for pair in pairs]
            return np.array(rows, np.float64).reshape(len(rows), -1)
        except Exception as error:
            raise self._wrap_error(error) from error

    def compute_from_totals(self, totals: NDArray) -> NDArray[np.float64]:
        values = map(self._call, *totals.reshape(len(totals), -1).tolist(), strict=True)
        return np.fromiter(values, np.float64).reshape(totals.shape[1:])

    def prepare(self, gold: Targets, predictions: Targets) -> Callable[[NDArray], NDArray]:
        return functools.partial(
            self._compute_from_weights, self.to_python(gold), self.to_python(predictions)
        )

    def _compute_from_weights(self, gold: list[Any], predictions: list[Any], weights: NDArray) -> NDArray:
        values = []
        for counts in weights.T.astype(np.intp):
            indices = np.repeat(np.arange(len(gold)), counts).tolist()
            resample = ([targets[index] for index in indices] for targets in (gold, predictions))
            values.append(self._call(*resample) if indices else math.nan)
        return np.array(values)

    def _call(self, *arguments: Any) -> float:
        try:
            return float(self.plugin.compute(*arguments))
        except ArithmeticError, ValueError:
            return math.nan
        except Exception as error:
            raise self._wrap_error(error) from error

    def _wrap_error(self, error: Exception) -> InputError:
        # The error's own message may quote a gold target, and a site shows this one to teams.
        return InputError(f"The custom metric {self.name!r} raised {type(error).__name__}.")
