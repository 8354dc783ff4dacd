"""The result of an audit, and its text, JSON and CSV forms."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple

from scorer.messages import escape_controls
lazy from scorer.report.escaping import escape_formula
lazy from scorer.tables import write_csv

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
Remedy = Literal[
    "", "remove_training_copies", "follow_splits", "align_parts", "set_parent", "shuffle_split", "hide_labels"
]


class FindingItem(NamedTuple):
    """An item of a finding's first task and its copy, if any. The field names are CSV headers."""

    split: str
    id: str
    text: str
    label: str
    other_task: str = ""
    other_split: str = ""
    other_id: str = ""
    other_text: str = ""
    other_label: str = ""


@dataclass(frozen=True)
class Finding:
    """An error means that the test set of `tasks[0]` is compromised. The field names are JSON keys.

    `fix` is advice that names no command or option. `remedy` names the function in `remedies` that resolves
    the finding when applied to the task `remedy_task`.
    """

    severity: Severity
    kind: str
    tasks: tuple[str, ...]
    message: str
    split: str = ""
    count: int | None = None
    examples: tuple[str, ...] = ()
    fix: str = ""
    remedy: Remedy = ""
    remedy_task: str = ""
    items: tuple[FindingItem, ...] = field(default=(), repr=False)

    def as_dict(self) -> dict[str, Any]:
        """Omit `items`, which `export_findings_csv` exports."""
        return {item.name: getattr(self, item.name) for item in fields(self) if item.name != "items"}

    def __str__(self) -> str:
        details = [*self.examples, f"Fix: {self.fix}"] if self.fix else self.examples
        heading = f"{self.severity}: {self.tasks[0]}: {self.message}"
        return "\n    ".join(map(escape_controls, [heading, *details]))


@dataclass(frozen=True)
class Audit:
    """Findings quote hidden labels and texts, so they are for organizers only."""

    findings: list[Finding]
    statistics: dict[str, dict[str, Any]]  # by task name

    @property
    def compromised(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)

    def as_dict(self) -> dict[str, Any]:
        """For a single task, its statistics are repeated at the top level."""
        single = next(iter(self.statistics.values())) if len(self.statistics) == 1 else {}
        findings = [finding.as_dict() for finding in self.findings]
        return {"compromised": self.compromised, **single, "tasks": self.statistics, "findings": findings}

    @property
    def verdict(self) -> str:
        names = dict.fromkeys(finding.tasks[0] for finding in self.findings if finding.severity == "error")
        text = f"Compromised: {', '.join(names)}." if names else "No test set is compromised."
        return escape_controls(text)

    def __str__(self) -> str:
        return "\n".join([*map(str, self.findings), self.verdict])


def export_findings_csv(findings: Iterable[Finding]) -> bytes:
    """Return one row for each item of each finding, safe to open in a spreadsheet. Includes hidden labels."""
    rows = (
        [finding.severity, finding.kind, *map(escape_formula, (finding.tasks[0], *item))]
        for finding in findings
        for item in finding.items
    )
    # Without the byte-order mark, Excel reads the file in the system's code page.
    return b"\xef\xbb\xbf" + write_csv(("severity", "kind", "task", *FindingItem._fields), rows)
