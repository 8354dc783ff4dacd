"""An encoder of XLM-R base's shape with random weights, and posts as long as MOLD's, for offline machines."""

from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast, XLMRobertaConfig, XLMRobertaModel

from baselines.core.examples import Examples

VOCABULARY_SIZE = 250_002
SPECIAL_TOKENS = {"cls_token": "<s>", "pad_token": "<pad>", "sep_token": "</s>", "unk_token": "<unk>"}


def save_random_encoder(directory: Path) -> None:
    words = [
        *SPECIAL_TOKENS.values(),
        *(f"w{index}" for index in range(VOCABULARY_SIZE - len(SPECIAL_TOKENS))),
    ]
    tokenizer = Tokenizer(models.WordLevel({word: row for row, word in enumerate(words)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **SPECIAL_TOKENS).save_pretrained(directory)
    torch.manual_seed(0)
    config = XLMRobertaConfig(vocab_size=VOCABULARY_SIZE, max_position_embeddings=514, type_vocab_size=1)
    XLMRobertaModel(config).save_pretrained(directory)


def generate_posts(count: int, seed: int) -> Examples:
    generator = np.random.default_rng(seed)
    lengths = generator.normal(26, 9, count).clip(3, 60).astype(int)
    texts = [" ".join(f"w{word}" for word in generator.zipf(1.2, length) % 8000) for length in lengths]
    return Examples(texts, generator.integers(2, size=count))
