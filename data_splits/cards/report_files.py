"""Add the data cards and the audit report to a task."""

import json

from data_splits.audit.findings import Audit
from data_splits.cards.data_card import build_data_card
from data_splits.sources.task_editing import REPORT_PATHS, replace_files
from scorer.task import Task


def add_report_files(task: Task, report: Audit) -> Task:
    audit_json = json.dumps(report.as_dict(), indent=2, ensure_ascii=False) + "\n"
    card = build_data_card(task)
    public_card = card.to_markdown()
    card.add_hidden_labels(task)
    texts = [public_card, card.to_markdown(), audit_json]
    return replace_files(task, dict(zip(REPORT_PATHS, map(str.encode, texts), strict=True)))
