"""A prompted chat model, with its examples, as a `Model`."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from baselines.core.calibration import Calibration
from baselines.core.codecs.registry import create_codec
from baselines.core.output_files import write_json
from baselines.core.progress import ProgressCallback, ignore_progress
from baselines.llm.answer_formats import ANSWER_FORMATS
from baselines.llm.backends import EndpointBackend, LocalBackend, PromptRenderer
from baselines.llm.cache import open_cache
from baselines.llm.endpoint import Endpoint
from baselines.llm.prompts import Prompt
from data_splits.catalogue.download import get_cache_directory
from scorer.errors import InputError
from scorer.task import TaskInfo
lazy from baselines.llm.neighbours import find_nearest_rows

SETTINGS_FILE = "llm.json"
MIN_PROBABILITY = 1e-6  # keeps the scores of an endpoint's certain answers finite


@dataclass(frozen=True)
class LlmSettings:
    """What a saved model stores. The field names are the keys of its file."""

    model: str
    uses_endpoint: bool
    shots: int
    max_characters: int
    input_names: Sequence[str]
    example_columns: Sequence[Sequence[str]]  # the texts, then each input column
    example_answers: Sequence[str]
    fallback: Sequence[float]  # the probabilities of an item that got no answer


@dataclass(frozen=True)
class Runtime:
    """Settings that are never saved. A saved model from someone else must not choose where texts go."""

    endpoint: str | None = None
    concurrency: int = 8
    cache: Path | None = None
    device: str = "auto"
    precision: str = "auto"


@dataclass
class LlmModel:
    info: TaskInfo
    prompt: Prompt
    settings: LlmSettings
    runtime: Runtime = field(default_factory=Runtime)
    calibration: Calibration | None = None
    progress: ProgressCallback = ignore_progress
    counts: Counter[str] = field(default_factory=Counter)

    def set_endpoint(self, url: str) -> None:
        if not self.settings.uses_endpoint:
            raise InputError(f"This model runs {self.settings.model} locally. Omit --endpoint.")
        self.runtime = Runtime(endpoint=url)

    def decision_scores(self, texts: Sequence[str], *inputs: Sequence[str]) -> NDArray:
        with open_cache(self.runtime.cache or get_cache_directory() / "llm.sqlite3") as cache:
            answers = self._backend.fetch_answers(self.build_renderers(texts, *inputs), cache, self.progress)
        if self.settings.uses_endpoint:
            self.counts.update(refusals=0, unparsable_replies=0)
            self.counts.update(answer for answer in answers if isinstance(answer, str))
        lengths = [max(map(len, cells)) for cells in zip(texts, *inputs, strict=True)]
        self.counts["truncated_posts"] += sum(length > self.settings.max_characters for length in lengths)
        rows = [self.settings.fallback if isinstance(answer, str) else answer for answer in answers]
        probabilities = np.array(rows).reshape(len(texts), len(self.info.labels))
        scores = create_codec(self.info).to_scores(probabilities.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY))
        return self.calibration.apply([scores]) if self.calibration else scores

    def build_renderers(self, texts: Sequence[str], *inputs: Sequence[str]) -> list[PromptRenderer]:
        settings, examples = self.settings, [""] * len(texts)
        if settings.shots and texts:
            nearest = find_nearest_rows(texts, settings.example_columns[0], settings.shots)
            examples = ["".join(map(self._format_example, rows)) for rows in nearest.tolist()]
        items = map(self._format_item, zip(texts, *inputs, strict=True))
        return [partial(self.prompt.render, self.info, *parts) for parts in zip(examples, items, strict=True)]

    def save(self, directory: Path) -> None:
        document = {
            "task": self.info.to_toml(),
            "prompt": self.prompt.to_toml(),
            "settings": asdict(self.settings),
            "calibration": self.calibration and self.calibration.as_dict(),
        }
        write_json(directory / SETTINGS_FILE, document)

    @cached_property
    def _backend(self) -> LocalBackend | EndpointBackend:
        name, runtime = self.settings.model, self.runtime
        answer_format = ANSWER_FORMATS[self.info.task_type](self.info.bound_type)
        if not self.settings.uses_endpoint:
            return LocalBackend(name, runtime.device, runtime.precision, answer_format)
        if not runtime.endpoint:
            raise InputError(f"This model sends texts to a server that runs {name}. Name it with --endpoint.")
        endpoint = Endpoint(runtime.endpoint, runtime.concurrency)
        return EndpointBackend(endpoint, {**self.prompt.request, "model": name}, answer_format)

    def _format_item(self, cells: Sequence[str]) -> str:
        """Each cell is one line, so that a post cannot pose as another example and its answer."""
        text, *inputs = (" ".join(cell[: self.settings.max_characters].split()) for cell in cells)
        named_cells = [*zip(self.settings.input_names, inputs, strict=True), ("Text", text)]
        return "\n".join(f"{name}: {cell}" for name, cell in named_cells)

    def _format_example(self, row: int) -> str:
        item = self._format_item([cells[row] for cells in self.settings.example_columns])
        return f"{item}\nAnswer: {self.settings.example_answers[row]}\n\n"


def load_llm_model(directory: Path) -> LlmModel:
    try:
        document = json.loads((directory / SETTINGS_FILE).read_bytes())
        info = TaskInfo.from_toml(document["task"])
        prompt = Prompt.from_toml(document["prompt"].encode(), info)
        calibration = document["calibration"] and Calibration.from_dict(document["calibration"])
        return LlmModel(info, prompt, LlmSettings(**document["settings"]), calibration=calibration)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"The model in {directory} is damaged ({error!r}). Save it again.") from error
