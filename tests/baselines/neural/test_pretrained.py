"""Checkpoints and model types other than a safetensors BERT with a tokenizer.json."""

import io
import json
import shutil

import pytest
import sentencepiece
import torch
from safetensors.torch import load_file
from transformers import AutoConfig, AutoModel, PreTrainedModel

from baselines.api import run_baseline
from baselines.neural.models.pretrained import load_encoder
from scorer.errors import InputError
from tests.baselines.neural.fixtures import compute_accuracy, save_encoder


def replace_model(directory, model_type, **settings):
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    torch.manual_seed(0)
    AutoModel.from_config(AutoConfig.for_model(model_type, **sizes, **settings)).save_pretrained(directory)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_non_contiguous_weights_get_the_same_updates(tmp_path, task, fast_options, precision):
    directory = shutil.copytree(fast_options["model"], tmp_path / "encoder")
    initial = load_file(directory / "model.safetensors")
    transposed = {name: value.t().contiguous().t() for name, value in initial.items()}
    assert not transposed["encoder.layer.1.output.dense.weight"].is_contiguous()
    torch.save(transposed, directory / "pytorch_model.bin")
    (directory / "model.safetensors").unlink()

    def compute_update(model):
        options = fast_options | {"model": model, "epochs": 2, "precision": precision}
        training = run_baseline("transformer", task, options=options, allow_collapse=True).training
        weights = training.model.network.encoder.state_dict()
        return torch.cat([(weights[name].cpu() - value).flatten() for name, value in initial.items()])

    assert torch.cosine_similarity(compute_update(directory), compute_update(fast_options["model"]), 0) > 0.99


def test_loading_never_enables_kernels_from_the_hub(encoder, monkeypatch):
    requests = []
    monkeypatch.setattr(
        PreTrainedModel, "set_use_kernels", lambda _, enabled, *rest: requests.append(enabled)
    )
    load_encoder(encoder)
    assert requests == [False]


def test_an_encoder_with_only_a_sentencepiece_file_trains(tmp_path, task, fast_options):
    model_file = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(task.split("train").texts),
        model_writer=model_file,
        vocab_size=60,
        hard_vocab_limit=False,
        minloglevel=2,
    )
    (tmp_path / "sentencepiece.bpe.model").write_bytes(model_file.getvalue())
    replace_model(tmp_path, "xlm-roberta", vocab_size=64)
    result = run_baseline("transformer", task, options=fast_options | {"model": tmp_path, "head": "max"})
    assert compute_accuracy(result, task) > 0.9


@pytest.mark.parametrize(
    ("model_type", "settings"), [("gpt2", {}), ("llama", {}), ("bert", {"is_decoder": True})]
)
def test_a_decoder_is_rejected_with_the_first_token_head_and_learns_with_another(
    tmp_path, task, fast_options, model_type, settings
):
    save_encoder(tmp_path)
    replace_model(tmp_path, model_type, vocab_size=64, bos_token_id=0, eos_token_id=2, **settings)
    options = fast_options | {"model": tmp_path}
    with pytest.raises(InputError, match=r"is a decoder.*--head max"):
        run_baseline("transformer", task, options=options | {"head": "cls"})
    assert compute_accuracy(run_baseline("transformer", task, options=options | {"head": "max"}), task) > 0.9


@pytest.mark.parametrize("frozen_layers", [None, 1])
def test_a_model_without_a_token_embedding_table_is_rejected(tmp_path, task, fast_options, frozen_layers):
    replace_model(tmp_path, "canine")
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "CanineTokenizer"}))
    with pytest.raises(InputError, match="a canine model, is not supported"):
        run_baseline(
            "transformer", task, options=fast_options | {"model": tmp_path, "frozen_layers": frozen_layers}
        )
