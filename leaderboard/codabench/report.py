"""What an import did, and what the organizer must check."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from leaderboard.core import validation
from scorer.errors import InputError
from scorer.messages import format_list
from scorer.tables.limits import LimitExceededError

MAX_ITEM_LENGTH = 1000


@dataclass
class ImportReport:
    imported: list[str] = field(default_factory=list)
    attention: list[str] = field(default_factory=list)
    _groups: dict[tuple[str, str], tuple[int, list[str]]] = field(default_factory=dict)

    def add_imported(self, text: str) -> None:
        self.imported.append(_clean_item(text))

    def add_attention(self, text: str) -> None:
        if (item := _clean_item(text)) not in self.attention:
            self.attention.append(item)

    def add_grouped_attention(self, prefix: str, name: str, suffix: str) -> None:
        """Keep one item for all names with the same `prefix` and `suffix`, such as 30 languages."""
        index, names = self._groups.setdefault((prefix, suffix), (len(self.attention), []))
        names.append(name)
        self.attention[index : index + 1] = [_clean_item(f"{prefix}{format_list(names, 30)}{suffix}")]

    @contextmanager
    def skip_on_error(self, subject: str) -> Iterator[None]:
        """Report that `subject` was not imported if the block rejects it. An exceeded limit still aborts."""
        try:
            yield
        except LimitExceededError:
            raise
        except InputError as error:
            self.add_attention(f"{subject} was not imported. {describe_error(error)}")


def describe_error(error: InputError) -> str:
    return " ".join([error.summary, *(problem.message for problem in error.problems[:3])])


def _clean_item(text: str) -> str:
    return validation.shorten_line(text, MAX_ITEM_LENGTH)
