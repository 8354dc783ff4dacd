"""transformers.Trainer, as a participant would set it up, for the neural benchmarks to run beside Podium."""

import tempfile
from collections.abc import Sequence
from typing import Any

import torch
from sklearn.metrics import f1_score
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PrinterCallback,
    Trainer,
    TrainingArguments,
    set_seed,
)

from baselines.core.examples import Examples
from baselines.neural.hardware import Hardware

MAX_LENGTH = 128
BATCH_SIZE = 16


def get_best_flags(hardware: Hardware) -> dict[str, Any]:
    return {
        "bf16": hardware.dtype == torch.bfloat16,
        "fp16": hardware.dtype == torch.float16,
        "train_sampling_strategy": "group_by_length",
        "optim": "adamw_torch_fused",
        "per_device_eval_batch_size": 64 if hardware.device.type == "cpu" else 512,
    }


def make_trainer(
    name: str,
    class_count: int,
    train: Examples,
    dev: Examples,
    hardware: Hardware,
    *,
    seed: int = 0,
    **flags: Any,
) -> Trainer:
    set_seed(seed)
    tokenizer = AutoTokenizer.from_pretrained(name)
    arguments = TrainingArguments(
        tempfile.gettempdir(),
        use_cpu=hardware.device.type == "cpu",
        per_device_train_batch_size=BATCH_SIZE,
        seed=seed,
        save_strategy="no",
        disable_tqdm=True,
        report_to="none",
        **flags,
    )
    trainer = Trainer(
        AutoModelForSequenceClassification.from_pretrained(name, num_labels=class_count),
        arguments,
        train_dataset=build_dataset(tokenizer, train.texts, train.label_indices.tolist()),
        eval_dataset=build_dataset(tokenizer, dev.texts, dev.label_indices.tolist()),
        processing_class=tokenizer,
        compute_metrics=lambda prediction: {
            "f1": f1_score(prediction.label_ids, prediction.predictions.argmax(axis=1), average="macro")
        },
    )
    trainer.remove_callback(PrinterCallback)
    return trainer


def build_dataset(tokenizer: Any, texts: Sequence[str], label_indices: Sequence[int]) -> list[dict[str, Any]]:
    ids = tokenizer(list(texts), truncation=True, max_length=MAX_LENGTH)["input_ids"]
    return [{"input_ids": row, "labels": code} for row, code in zip(ids, label_indices, strict=True)]
