"""The interface of a system: its inputs, its results and its registry entry."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import click

from baselines.core.progress import ProgressCallback, ignore_progress
from scorer.errors import InputError
from scorer.messages import format_count, format_list
from scorer.task_types.registry import DEFAULT_TASK_TYPE
lazy from baselines.core.codecs.registry import create_codec

if TYPE_CHECKING:  # @dataclass would resolve lazy imports, and `baselines list` would load NumPy
    from numpy.typing import NDArray

    from baselines.core.codecs.base import Codec
    from baselines.core.examples import Examples
    from scorer.task import TaskInfo


class Model(Protocol):
    def decision_scores(self, texts: Sequence[str], *inputs: Sequence[str]) -> NDArray:
        """Return the [rows, outputs] that the task's codec decodes. `inputs` are the input columns."""

    def save(self, directory: Path) -> None:
        """Write data files, and no code, into an existing directory. The name model.json is reserved."""


@dataclass(frozen=True)
class TrainingJob:
    """The inputs of one training run. They include no label of the texts that will be predicted."""

    info: TaskInfo
    train: Examples
    dev: Examples | None = None
    _: KW_ONLY
    seed: int = 0
    options: Mapping[str, Any] = field(default_factory=dict)
    progress: ProgressCallback = ignore_progress
    # Texts that the model may be evaluated on. A system must exclude them from any external labelled data.
    evaluation_texts: Sequence[str] = ()
    # It need not exist yet. Rerunning a command gives the same path.
    checkpoint_directory: Path | None = None

    @cached_property
    def labelled(self) -> Examples:
        """Train followed by dev."""
        return self.train if self.dev is None else self.train + self.dev

    @cached_property
    def codec(self) -> Codec:
        return create_codec(self.info)

    def describe_data(self) -> str:
        return format_count(len(self.labelled), "labelled post")


@dataclass(frozen=True)
class HeldOutScores:
    """Decision scores for labelled examples, from a model that was not fitted on them."""

    source: str  # describes the examples, for the report
    examples: Examples
    scores: NDArray
    rows: NDArray | None = None  # their sorted indices in `TrainingJob.labelled`, if known
    counts: Mapping[str, int] = field(default_factory=dict)  # of `System.get_counts`, summed over the folds


@dataclass(frozen=True)
class TrainingResult:
    model: Model
    settings: Mapping[str, Any]  # the given and the selected settings, for the run record
    held_out: HeldOutScores | None = None
    summary: str = ""  # one sentence about what was really trained, without the final period


@dataclass(frozen=True)
class System:
    """A registry entry. `train` and `load` import their modules lazily, so that listing systems is fast."""

    name: str
    summary: str
    _: KW_ONLY
    train: Callable[[TrainingJob], TrainingResult]
    load: Callable[[Path], Model]
    options: Sequence[click.Option]
    libraries: Sequence[str]  # distributions whose versions go into the run record
    task_types: Sequence[str] = (DEFAULT_TASK_TYPE,)
    uses_inputs: bool = False  # whether it reads the task's input columns
    needs_training_data: bool = True  # if not, `TrainingJob.train` may be empty
    allows_collapse: bool = False  # whether a constant prediction is intended
    unrecorded_options: Sequence[str] = ()
    get_counts: Callable[[Any], Mapping[str, int]] | None = None  # of a model's events while it predicted

    def require_task_type(self, info: TaskInfo) -> None:
        if info.task_type not in self.task_types:
            raise InputError(
                f"{self.name} supports {format_list(self.task_types)} tasks, but {info.name} is a "
                f"{info.task_type} task. Use ngram-svm or transformer, which support every task type."
            )

    def select_inputs(self, info: TaskInfo) -> list[str]:
        return [name for name in info.inputs if self.uses_inputs and name != info.attachment]

    def count_events(self, model: Model) -> dict[str, int]:
        return dict(self.get_counts(model)) if self.get_counts else {}

    def resolve_options(self, options: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Validate `options` as the command line would, and add the defaults of the others."""
        values = {name: value for name, value in (options or {}).items() if value is not None}
        names = [str(option.name) for option in self.options]
        if unknown := sorted(values.keys() - names):
            raise InputError(
                f"{self.name} has no option {unknown[0]!r}. It has: {', '.join(names) or 'none'}."
            )
        command = click.Command(self.name, params=list(self.options), add_help_option=False)
        try:
            return command.make_context(self.name, [], default_map=values).params
        except click.UsageError as error:
            raise InputError(error.format_message()) from error
