import sys
from itertools import islice
from pathlib import Path

import click

from data_splits.commands.common import list_tasks, print_audit, print_json, similarity_option, write_new_file
from scorer.commands.options import PATH, json_option
lazy from data_splits.audit.audited_task import get_unique_names
lazy from data_splits.audit.findings import export_findings_csv
lazy from data_splits.audit.runner import audit
lazy from data_splits.tracks import remove_track_findings
lazy from scorer.task.track import open_task_or_track


@click.command("audit")
@click.argument("tasks", metavar="TASK...", nargs=-1, required=True, type=PATH)
@click.option("--split", default="test", show_default=True, help="The split whose statistics to report.")
@click.option("--items", "items_path", type=PATH, metavar="CSV", help="A new file for all affected items.")
@similarity_option
@json_option
def audit_tasks(
    tasks: tuple[Path, ...], split: str, items_path: Path | None, similarity: float, as_json: bool
) -> None:
    """Check every split for label leakage and data errors. Exit 1 if a test set is compromised.

    Given several tasks or a track, also check for leakage between tasks. The findings quote hidden labels, so
    keep them from participants.
    """
    groups = [list_tasks(open_task_or_track(path)) for path in tasks]
    opened = [task for group in groups for task in group.values()]
    paths = [path / prefix for path, group in zip(tasks, groups, strict=True) for prefix in group]
    report, names = audit(opened, split=split, similarity=similarity), iter(get_unique_names(opened))
    for group in groups:
        report = remove_track_findings(report, list(islice(names, len(group))))
    if items_path:
        write_new_file(items_path, export_findings_csv(report.findings))
    if as_json:
        print_json(report.as_dict())
    else:
        print_audit(report, dict(zip(get_unique_names(opened), paths, strict=True)))
    sys.exit(int(report.compromised))
