"""Detect label leakage and data errors in tasks.

report = audit([Task.open("olid-a"), Task.open("olid-b")])
report.compromised
"""

lazy from data_splits.audit.findings import Audit, Finding
lazy from data_splits.audit.runner import audit

__all__ = ["Audit", "Finding", "audit"]
