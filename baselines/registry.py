"""Every system, by name."""

from baselines.classical.systems import CLASSICAL_SYSTEMS
from baselines.core.system import System
from baselines.llm.systems import LLM
from baselines.neural.systems import NEURAL_SYSTEMS
from scorer.errors import InputError

SYSTEMS = {system.name: system for system in (*CLASSICAL_SYSTEMS, *NEURAL_SYSTEMS, LLM)}
# The systems that `baselines reference` runs by default. None needs a download or a GPU.
REFERENCE_SYSTEMS = ("majority", "random", "ngram-svm")


def get_system(name: str) -> System:
    if name not in SYSTEMS:
        raise InputError(f"There is no baseline named {name!r}. Choose from: {', '.join(SYSTEMS)}.")
    return SYSTEMS[name]
