"""Look up a task type by its name. Each module is imported on first use."""

from collections.abc import Callable

from scorer.errors import InputError
lazy from scorer.task_types.base import TaskType
lazy from scorer.task_types.distribution import Distribution
lazy from scorer.task_types.multi_label import MultiLabel
lazy from scorer.task_types.regression import Regression
lazy from scorer.task_types.single_label import SingleLabel
lazy from scorer.task_types.spans import Spans

DEFAULT_TASK_TYPE = "single-label"
_LOADERS: dict[str, Callable[[], type[TaskType]]] = {
    "single-label": lambda: SingleLabel,
    "multi-label": lambda: MultiLabel,
    "spans": lambda: Spans,
    "distribution": lambda: Distribution,
    "regression": lambda: Regression,
}
TASK_TYPE_NAMES = tuple(_LOADERS)


def get_task_type(name: str) -> type[TaskType]:
    if name not in _LOADERS:
        raise InputError(f"There is no task type called {name!r}. Choose from: {', '.join(_LOADERS)}.")
    return _LOADERS[name]()
