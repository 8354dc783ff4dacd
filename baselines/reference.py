"""The reference set: the systems that an overview paper reports beside the teams.

for result in run_reference_set(Task.open("mold")):
    print(result.record["system"], result.record["summary"])
"""

from collections.abc import Iterator, Sequence
from typing import Any

from baselines.api import BaselineResult, TrackResult, run_baseline
from baselines.registry import REFERENCE_SYSTEMS, get_system
from scorer.task import Task, Track


def run_reference_set(
    task: Task | Track, systems: Sequence[str] = REFERENCE_SYSTEMS, **settings: Any
) -> Iterator[BaselineResult | TrackResult]:
    """Yield each system's result with its default options. `settings` are those of `run_baseline`.

    A system that cannot run on the task is rejected before the first one is trained.
    """
    for name in systems:
        system = get_system(name)
        system.resolve_options()
        for member in task.tasks.values() if isinstance(task, Track) else [task]:
            system.require_task_type(member.info)
    return (run_baseline(name, task, **settings) for name in dict.fromkeys(systems))
