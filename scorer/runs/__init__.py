"""Read RUN files and match their rows to a task's items.

label_indices = read_predictions(Path("run.csv"), task.items("test"))
"""

lazy from scorer.runs.matching import Run
lazy from scorer.runs.read_summary import ReadSummary
lazy from scorer.runs.run import read_predictions, read_run, write_run
lazy from scorer.runs.track_matching import read_track_run

__all__ = ["ReadSummary", "Run", "read_predictions", "read_run", "read_track_run", "write_run"]
