"""Derive short names from the titles and paths in a bundle."""

import re
import unicodedata
from collections.abc import Container

DEVELOPMENT_WORDS = frozenset(
    ("dev", "devel", "development", "practice", "trial", "feedback", "val", "valid", "validation", "warmup")
)
EVALUATION_WORDS = frozenset(("test", "testing", "eval", "evaluation", "final", "competition", "official"))
POST_EVALUATION_WORDS = frozenset(("post", "after"))
GOLD_WORDS = frozenset(("gold", "truth", "ref", "reference", "label", "labels", "solution", "solutions"))
# They say which phase or role a file has, and not which subtask it belongs to.
_GENERIC_WORDS = DEVELOPMENT_WORDS | EVALUATION_WORDS | GOLD_WORDS | {
    "train", "training", "post", "phase", "task", "set", "data", "input", "public", "with", "zip",
}  # fmt: skip


def split_words(text: str) -> list[str]:
    """Split at punctuation, and where a lower-case letter meets a capital."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKD", text))
    return re.findall(r"[a-z0-9]+", spaced.encode("ascii", "ignore").decode().lower())


def list_subtask_words(text: str) -> list[str]:
    return [word for word in split_words(text) if word not in _GENERIC_WORDS]


def is_unranked_name(phase_name: str) -> bool:
    """Whether it names a phase before or after the official evaluation."""
    return not (DEVELOPMENT_WORDS | POST_EVALUATION_WORDS).isdisjoint(split_words(phase_name))


def build_slug(text: str, default: str, taken: Container[str] = ()) -> str:
    slug = base = "-".join(split_words(text))[:36].strip("-") or default
    number = 1
    while slug in taken:
        number += 1
        slug = f"{base}-{number}"
    return slug
