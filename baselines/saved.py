"""Save and load a model: a directory with model.json and the system's own data files.

labels = load_model(Path("model")).predict(["a new post"])

A track's directory has a model.json that lists its tasks, and a subdirectory with each task's model.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from baselines.core.calibration import Calibration
from baselines.core.output_files import check_output_directory, write_json
from baselines.core.predictor import Predictions, Predictor
from baselines.registry import get_system
from scorer.errors import InputError
from scorer.files import create_directory_atomically
from scorer.messages import format_list, quote_value
from scorer.task import Split, TaskInfo

FORMAT_VERSION = 2
MANIFEST_FILE = "model.json"
# The settings of task.toml that prediction needs. Format 1 has only `labels`.
TASK_SETTINGS = ("labels", "task_type", "metric", "positive", "inputs")


@dataclass(frozen=True, kw_only=True)
class SavedModel(Predictor):
    record: Mapping[str, Any]
    system_name: str
    format_version: int

    @property
    def labels(self) -> tuple[str, ...]:
        return self.info.labels

    def predict(self, texts: Sequence[str], inputs: Mapping[str, Sequence[str]] | None = None) -> list[Any]:
        """Return a label, list, dict or number for each text. `inputs` has the input columns by name."""
        return self.codec.task_type.to_python(self._predict_texts(texts, inputs).targets)

    def predict_probabilities(
        self, texts: Sequence[str], inputs: Mapping[str, Sequence[str]] | None = None
    ) -> NDArray:
        """Return a column for each of `labels`, and a row for each text; for spans, see `SpansCodec`."""
        self.require_calibration()
        return self._predict_texts(texts, inputs).probabilities

    def count_events(self) -> dict[str, int]:
        return get_system(self.system_name).count_events(self.model)

    def require_calibration(self) -> None:
        if self.format_version == 1:
            raise InputError("A model of format 1 has no calibration for probabilities. Train it again.")

    def _predict_texts(self, texts: Sequence[str], inputs: Mapping[str, Sequence[str]] | None) -> Predictions:
        columns = {name: list(cells) for name, cells in (inputs or {}).items()}
        return self.predict_split(Split([], list(texts), columns=columns))


@dataclass(frozen=True)
class SavedTrack:
    """The models of a track. Each is loaded when it is needed, because all of them may not fit in memory."""

    directory: Path
    task_names: tuple[str, ...]
    record: Mapping[str, Any]
    endpoint: str | None = None

    def load_task(self, name: str) -> SavedModel:
        if name not in self.task_names:
            names = format_list(self.task_names)
            raise InputError(f"{self.directory} has models for {names}, but not for {quote_value(name)}.")
        model = load_model(get_task_directory(self.directory, name), self.endpoint)
        if not isinstance(model, SavedModel):
            raise InputError(f"The model of {quote_value(name)} in {self.directory} is a track, not a task.")
        return model

    def predict(
        self, texts: Sequence[str], inputs: Mapping[str, Sequence[str]] | None = None
    ) -> dict[str, list[Any]]:
        """Return each task's predictions for all of `texts`, by the task's name."""
        return {name: self.load_task(name).predict(texts, inputs) for name in self.task_names}


def create_model_directory(directory: Path) -> AbstractContextManager[Path]:
    check_output_directory(directory)
    return create_directory_atomically(directory, marker=MANIFEST_FILE)


def get_task_directory(track_directory: Path, name: str) -> Path:
    if name in ("", "..", MANIFEST_FILE) or Path(name).name != name:
        raise InputError(f"{quote_value(name)} cannot name a task's directory in a saved model.")
    return track_directory / name


def write_model(directory: Path, predictor: Predictor, record: Mapping[str, Any]) -> None:
    directory.mkdir(exist_ok=True)
    predictor.model.save(directory)
    settings = {name: getattr(predictor.info, name) for name in TASK_SETTINGS}
    _write_manifest(
        directory, record, **settings, calibration=predictor.calibration and predictor.calibration.as_dict()
    )


def write_track_manifest(directory: Path, record: Mapping[str, Any]) -> None:
    _write_manifest(directory, record, tasks=list(record["tasks"]))


def load_model(folder: Path | str, endpoint: str | None = None) -> SavedModel | SavedTrack:
    """A saved model names a system in the registry and holds data. Loading runs no code from it.

    `endpoint` is the URL to which a prompted model may send texts. One stored in the model is never used.
    """
    path = Path(folder, MANIFEST_FILE)
    if not path.is_file():
        raise InputError(f"{folder} is not a saved model: it has no {path.name}. Make one with `run --save`.")
    try:
        manifest = json.loads(path.read_bytes())
        version, name, record = manifest["format"], str(manifest["system"]), manifest["record"]
        if version not in (1, FORMAT_VERSION):
            raise InputError(f"{folder} is in model format {version}; this Podium reads formats 1 and 2.")
        if "tasks" in manifest:
            return SavedTrack(path.parent, tuple(map(str, manifest["tasks"])), record, endpoint)
        info = TaskInfo(
            "model", **{key: manifest[key] for key in (TASK_SETTINGS if version > 1 else ["labels"])}
        )
        calibration = Calibration.from_dict(data) if (data := manifest.get("calibration")) else None
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Save the model again.") from error
    model = get_system(name).load(path.parent)
    if endpoint:
        if not hasattr(model, "set_endpoint"):
            raise InputError(f"An endpoint does not apply to {folder}, which is a {name} model.")
        model.set_endpoint(endpoint)
    return SavedModel(model, info, calibration, record=record, system_name=name, format_version=version)


def _write_manifest(directory: Path, record: Mapping[str, Any], **settings: Any) -> None:
    manifest = {"format": FORMAT_VERSION, "system": record["system"], **settings, "record": record}
    write_json(directory / MANIFEST_FILE, manifest)
