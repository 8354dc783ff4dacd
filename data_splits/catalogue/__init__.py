"""Published corpora as tasks, with reproducible ids and splits.

task = get_task("mold")
task = get_task("olid-a", Path("Downloads/OLIDv1.0"))
"""

lazy from data_splits.catalogue.loading import fingerprint, get_task

__all__ = ["fingerprint", "get_task"]
