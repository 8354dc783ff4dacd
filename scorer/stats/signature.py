"""The signature printed with every score: the settings that reproduce it.

podium:0.1.0|metric:macro_f1|gold:5d41402abc4b|resamples:10000|level:0.95|seed:0
"""

from scorer.stats.resampling import DEFAULT_LEVEL
from scorer.task_types.metric import Metric
from scorer.version import __version__


def format_signature(
    metric: str | Metric,
    *,
    fingerprint: str | None,
    resamples: int | None,
    seed: int | None = 0,
    level: float = DEFAULT_LEVEL,
) -> str:
    """A None argument omits its field.

    Omit `fingerprint` for readers without access to the gold: it lets them verify guessed labels.
    """
    name, *fields = [metric] if isinstance(metric, str) else [metric.name, *metric.signature_fields]
    parts = [f"podium:{__version__}", f"metric:{name}", *fields]
    if fingerprint is not None:
        parts.append(f"gold:{fingerprint}")
    if resamples is not None:
        parts += [f"resamples:{resamples}", f"level:{level:g}"]
        if seed is not None:
            parts.append(f"seed:{seed}")
    return "|".join(parts)
