"""Load and validate a Hugging Face encoder and its tokenizer."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.utils import logging

from baselines.neural.models.packed_layers import get_position_offset
from scorer.errors import InputError


@contextmanager
def suppress_transformers_logging() -> Iterator[None]:
    """Hide progress bars and the warnings about unused language-model weights, which are expected."""
    verbosity, has_progress_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_progress_bars:
            logging.enable_progress_bar()


def save_encoder(directory: Path, encoder: Any, tokenizer: Any) -> None:
    with suppress_transformers_logging():
        encoder.save_pretrained(directory)
        tokenizer.save_pretrained(directory)


def require_saved_encoder(directory: Path) -> Path:
    """Without its safetensors file, transformers would look for a pickle, or on Hugging Face."""
    if not any(directory.glob("model*.safetensors")):
        raise FileNotFoundError(f"{directory.name}/model.safetensors")
    return directory


def load_encoder(name: str, layers: int | None = None) -> tuple[Any, Any]:
    """Return the float32 encoder and its tokenizer. Code that ships with a model is never run."""
    try:
        with suppress_transformers_logging():
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            config = AutoConfig.from_pretrained(name, trust_remote_code=False)
            if layers:
                _truncate_layers(config, layers)
            encoder, loading_info = AutoModel.from_pretrained(
                name,
                config=config,
                dtype=torch.float32,
                trust_remote_code=False,
                use_kernels=False,  # the default downloads and runs code from the Hub
                output_loading_info=True,
            )
    except ImportError as error:
        reason = " ".join(str(error).split())
        raise InputError(f"The model {name} needs a package that is not installed. {reason}") from error
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        reason = (str(error).strip() or repr(error)).splitlines()[0]
        advice = (
            "The directory must contain config.json, the weights and the tokenizer's files."
            if Path(name).is_dir()
            else "It is not a directory, and the download from Hugging Face failed. Check the name and the "
            "connection, or download it elsewhere and pass its directory."
        )
        raise InputError(f"Cannot load the model {name}. {advice}\n({reason})") from error
    if encoder.config.is_encoder_decoder or encoder.main_input_name != "input_ids":
        raise InputError(f"{name} is a {encoder.config.model_type} model, not a text encoder such as BERT.")
    # transformers silently substitutes random weights and an empty vocabulary in these two cases.
    if missing := sorted(key for key in loading_info["missing_keys"] if "pooler" not in key):
        raise InputError(
            f"The weights of {name} are incomplete: {len(missing)} are missing, such as {missing[0]}."
        )
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"{name} has no tokenizer files, such as tokenizer.json.")
    if getattr(encoder, "pooler", None) is not None:
        encoder.pooler.requires_grad_(False)
    return encoder, tokenizer


@torch.no_grad()
def validate_encoder(encoder: Any, tokenizer: Any, uses_first_token: bool) -> None:
    """Reject a model that cannot be fine-tuned, by running it: no config field says so for every model."""
    description = f"{encoder.name_or_path}, a {encoder.config.model_type} model,"
    first_id, second_id = islice((i for i in count() if i not in tokenizer.all_special_ids), 2)
    input_ids = torch.tensor([[first_id] * 8, [first_id] + [second_id] * 7], device=encoder.device)
    try:
        encoder.get_input_embeddings()
        states = encoder(input_ids=input_ids, attention_mask=torch.ones_like(input_ids))[0]
    except (NotImplementedError, ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"{description} is not supported: Podium needs an encoder that has a token embedding table "
            "and takes token ids alone, such as XLM-R or BERT."
        ) from error
    if uses_first_token and torch.allclose(states[0, 0], states[1, 0], atol=1e-6):
        raise InputError(
            f"{description} is a decoder: its first token does not attend to the rest of the text, so "
            "--head cls cannot learn. Use --head max, or an encoder such as XLM-R."
        )


def _truncate_layers(config: Any, layers: int) -> None:
    if layers > config.num_hidden_layers:
        raise InputError(f"--layers is {layers}, but the model has only {config.num_hidden_layers}.")
    config.num_hidden_layers = layers
    if getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[:layers]


def get_separator_id(encoder: Any, tokenizer: Any) -> int | None:
    """Return the id that ends the first segment, if the encoder gives the second its own token type."""
    has_token_types = getattr(encoder.config, "type_vocab_size", 0) > 1
    has_token_types = has_token_types and any(
        tokenizer("a", "a", return_token_type_ids=True)["token_type_ids"]
    )
    return tokenizer.sep_token_id if has_token_types else None


def get_max_input_length(encoder: Any) -> int:
    positions = getattr(encoder.config, "max_position_embeddings", -1)
    return positions - get_position_offset(encoder) if positions > 0 else 1 << 20
