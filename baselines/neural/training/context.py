"""The resources that all training stages of one job share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from baselines.core.codecs.base import Codec
from baselines.core.progress import ProgressCallback
from baselines.core.system import TrainingJob
from baselines.neural.hardware import Hardware, detect_hardware, translate_memory_errors
from baselines.neural.models.checkpoints import CheckpointStore


@dataclass(frozen=True)
class TrainingContext:
    hardware: Hardware
    checkpoints: CheckpointStore
    codec: Codec
    progress: ProgressCallback


@contextmanager
def open_training_context(job: TrainingJob) -> Iterator[TrainingContext]:
    hardware = detect_hardware(job.options["device"], job.options.get("precision", "float32"))
    job.progress(f"Running on {hardware}")
    checkpoints = CheckpointStore(job.checkpoint_directory, hardware)
    with translate_memory_errors():
        yield TrainingContext(hardware, checkpoints, job.codec, job.progress)
