"""Look up the codec of a task."""

from baselines.core.codecs.base import Codec
from baselines.core.codecs.distribution import DistributionCodec
from baselines.core.codecs.multi_label import MultiLabelCodec
from baselines.core.codecs.regression import RegressionCodec
from baselines.core.codecs.single_label import SingleLabelCodec
from baselines.core.codecs.spans import SpansCodec
from scorer.task import TaskInfo

CODECS: dict[str, type[Codec]] = {
    "single-label": SingleLabelCodec,
    "multi-label": MultiLabelCodec,
    "spans": SpansCodec,
    "distribution": DistributionCodec,
    "regression": RegressionCodec,
}


def create_codec(info: TaskInfo) -> Codec:
    return CODECS[info.task_type](info.bound_type, info.metric)
