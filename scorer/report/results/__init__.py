"""Compute a task's rankings, the overall ranking and the error analysis."""

from scorer.report.results.task_result import analyse

__all__ = ["analyse"]
