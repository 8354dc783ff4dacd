"""One row of a paper's results table, and the configuration that reproduces it."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

PAPERS = {
    "hasoc2023": "Agustian, Idhafi and Rihardi 2023: HASOC Sinhala and Gujarati",
    "mold": "Gaikwad, Ranasinghe, Zampieri and Homan 2021: MOLD, Marathi",
    "news-ro-offense": "Cojocaru, Paraschiv and Dascalu 2022: News-RO-Offense, Romanian",
}


@dataclass(frozen=True)
class Experiment:
    name: str
    system: str
    # The paper's macro F1, followed by its weighted F1 and its accuracy if it reports them.
    published_scores: tuple[float, ...]
    options: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    paper: str
    task: str  # a name in the data_splits catalogue
    # Option name -> catalogue name, for options that take a task directory. It is written without hidden/.
    task_options: Mapping[str, str] = field(default_factory=dict)
    # Cross-validate on the whole corpus, if the paper's test labels or split are not public.
    fold_count: int | None = None
    caveat: str = ""  # why the result is not directly comparable with the paper's
    unavailable_reason: str = ""  # why the experiment cannot run

    @property
    def published(self) -> dict[str, float]:
        return dict(zip(("macro_f1", "weighted_f1", "accuracy"), self.published_scores, strict=False))
