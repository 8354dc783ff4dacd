"""The task directory: its settings, items and gold labels."""

lazy from scorer.task.directory import STANDARD_SPLITS, Task
lazy from scorer.task.info import TaskInfo
lazy from scorer.task.split import Split
lazy from scorer.task.track import Track

__all__ = ["STANDARD_SPLITS", "Split", "Task", "TaskInfo", "Track"]
