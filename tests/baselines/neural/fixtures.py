"""Tiny random encoders and synthetic tasks."""

import random

import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import AutoConfig, AutoModel, PreTrainedTokenizerFast

from baselines.neural.models.pretrained import suppress_transformers_logging
from scorer.task import Split, Task, TaskInfo

NEUTRAL_WORDS = [
    "".join(letters) for letters in zip("bcdfghjklm" * 3, "aeiou" * 6, "nprstv" * 5, strict=True)
]
OFFENSIVE_WORDS = ["grr", "argh", "pfui"]
UNSEEN_WORDS = ["zebra", "quartz"]
MODEL_SETTINGS = {
    "bert": {"intermediate_size": 64},
    "xlm-roberta": {"intermediate_size": 64, "type_vocab_size": 1},
    "roberta": {"intermediate_size": 64},
    "camembert": {"intermediate_size": 64},
    "distilbert": {"hidden_dim": 64},
    "albert": {"intermediate_size": 64, "embedding_size": 16},
    "electra": {"intermediate_size": 64, "embedding_size": 16},
    "modernbert": {
        "intermediate_size": 64,
        "cls_token_id": 0,
        "sep_token_id": 2,
        "bos_token_id": 0,
        "eos_token_id": 2,
    },
}


def save_encoder(directory, family="xlm-roberta", layers=2, initializer_range=0.02):
    words = ["<s>", "<pad>", "</s>", "<unk>", *NEUTRAL_WORDS, *OFFENSIVE_WORDS, *UNSEEN_WORDS]
    tokenizer = Tokenizer(models.WordLevel({word: row for row, word in enumerate(words)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", "<s> $A </s> $B:1 </s>:1", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    special_tokens = {"cls_token": "<s>", "pad_token": "<pad>", "sep_token": "</s>", "unk_token": "<unk>"}
    config = AutoConfig.for_model(
        family,
        vocab_size=len(words),
        hidden_size=32,
        num_hidden_layers=layers,
        num_attention_heads=2,
        max_position_embeddings=40,
        pad_token_id=1,
        initializer_range=initializer_range,
        **MODEL_SETTINGS[family],
    )
    torch.manual_seed(0)
    with suppress_transformers_logging():
        PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special_tokens).save_pretrained(directory)
        AutoModel.from_config(config).save_pretrained(directory)
    return str(directory)


def make_split(count, seed, labels=("NOT", "OFF")):
    """Every third text contains offensive words and has the second label."""
    rng = random.Random(seed)
    texts, text_labels = [], []
    for index in range(count):
        words = rng.choices(NEUTRAL_WORDS, k=rng.randint(4, 10))
        if index % 3 == 0:
            words = rng.sample([*words, *rng.choices(OFFENSIVE_WORDS, k=2)], len(words) + 2)
        texts.append(" ".join(words))
        text_labels.append(labels[index % 3 == 0])
    return Split([f"{seed}-{index}" for index in range(count)], texts, text_labels)


def make_toy_task(name="toy", seed=0, labels=("NOT", "OFF"), size=192, **splits):
    sizes = {"train": size, "dev": 45, "test": 60}
    all_splits = {
        split: make_split(count, f"{seed}{split}", labels) for split, count in sizes.items()
    } | splits
    return Task.build(
        TaskInfo(name, tuple(sorted(labels))), {key: split for key, split in all_splits.items() if split}
    )


def compute_accuracy(result, task):
    return (result.label_indices == task.gold("test").label_indices).mean()
