"""The neural experiments of the papers. They take minutes to hours each, so they run only on request."""

from functools import partial

from baselines.papers.experiment import Experiment

# The MOLD paper checks the loss on dev every 100 batches and stops after 10 checks without improvement.
_MOLD_STOPPING = {"monitor": "loss", "check_every": 100, "patience": 10}
# Both papers train every layer, take the most probable class, and never train on dev.
_PLAIN_FINE_TUNING = {"frozen_layers": 0, "calibrate": False, "refit": False}
_MOLD_LARGE = {"model": "xlmr-large", "head": "cls", **_PLAIN_FINE_TUNING, **_MOLD_STOPPING}
_OTHER_VECTORS = "FastText vectors from the task's text; the paper used a pretrained Marathi word2vec"
_OTHER_SPLIT = "the paper's split is not published, and its macro F1 is the mean of its per-class scores"
# Name -> (catalogue name, caveat).
_SOURCE_TASKS = {
    "Hindi": ("hasoc2019-hindi", "Podium's Hindi set has 4,665 posts, the paper's 8,000"),
    "Bengali": ("trac2-bengali", "Podium's Bengali set has 4,783 posts, the paper's 4,000"),
    "SOLID": ("", ""),
    "OLID": ("olid-a", "OLID's 13,240 training posts; the paper counts its 860 test posts too"),
}
_ROMANIAN_OPTIONS = {
    "class_weights": True,
    "monitor": "loss",
    "patience": 5,
    "epochs": 10,
    "learning_rate": 5e-5,
    **_PLAIN_FINE_TUNING,
}

_define_mold = partial(Experiment, paper="mold", task="mold")


def _define_transfer(source: str, scores: tuple[float, float], zero_shot: bool = False) -> Experiment:
    task, caveat = _SOURCE_TASKS[source]
    return _define_mold(
        f"{'Zero-shot' if zero_shot else 'Transfer'} from {source}",
        "transformer",
        scores,
        _MOLD_LARGE | {"zero_shot": zero_shot},
        task_options={"transfer_from": task} if task else {},
        caveat=caveat,
        unavailable_reason="" if task else "SOLID is not in the catalogue",
    )


def _define_romanian(
    encoder: str, head: str, batch_size: int, class_f1: list[float], other_scores: tuple[float, float]
) -> Experiment:
    """`other_scores` are the weighted F1 and the accuracy."""
    model = {"RoBERT": "robert", "multiBERT": "mbert"}[encoder]
    options = _ROMANIAN_OPTIONS | {"model": model, "head": head.lower(), "batch_size": batch_size}
    macro_f1 = round(sum(class_f1) / len(class_f1), 2)
    name, task, scores = f"{encoder} + {head}", "news-ro-offense", (macro_f1, *other_scores)
    return Experiment(name, "transformer", scores, options, paper=task, task=task, caveat=_OTHER_SPLIT)


NEURAL_EXPERIMENTS = (
    _define_mold("XLM-R", "transformer", (0.9103, 0.9210), _MOLD_LARGE),
    _define_mold("BERT-m", "transformer", (0.8852, 0.8994), _MOLD_LARGE | {"model": "mbert"}),
    _define_mold("LSTM", "lstm", (0.8400, 0.8409), _MOLD_STOPPING, caveat=_OTHER_VECTORS),
    _define_mold("Bi-LSTM", "bilstm", (0.8238, 0.8251), _MOLD_STOPPING, caveat=_OTHER_VECTORS),
    _define_mold("MLP", "mlp", (0.7541, 0.7830), _MOLD_STOPPING, caveat=_OTHER_VECTORS),
    _define_transfer("Hindi", (0.9401, 0.9492)),
    _define_transfer("Bengali", (0.9345, 0.9422)),
    _define_transfer("SOLID", (0.9321, 0.9399)),
    _define_transfer("OLID", (0.9298, 0.9385)),
    _define_transfer("Hindi", (0.8396, 0.8461), zero_shot=True),
    _define_transfer("Bengali", (0.8115, 0.8176), zero_shot=True),
    _define_transfer("SOLID", (0.7954, 0.8004), zero_shot=True),
    _define_transfer("OLID", (0.7854, 0.7901), zero_shot=True),
    _define_romanian("RoBERT", "MLP", 8, [0.81, 0.58, 0.59, 0.45, 0.29], (0.71, 0.71)),
    _define_romanian("multiBERT", "MLP", 32, [0.81, 0.48, 0.47, 0.45, 0.26], (0.69, 0.70)),
    _define_romanian("RoBERT", "CNN", 16, [0.83, 0.63, 0.54, 0.50, 0.45], (0.74, 0.74)),
    _define_romanian("multiBERT", "CNN", 32, [0.78, 0.41, 0.40, 0.42, 0.13], (0.65, 0.65)),
)
