import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import scorer
from baselines.api import cross_validate, run_baseline
from baselines.classical import kernels
from baselines.classical.systems import CLASSICAL_SYSTEMS
from baselines.core.collapse import CollapseError
from baselines.saved import load_model
from data_splits.catalogue import get_task
from scorer.errors import InputError
from scorer.task import Split, Task
from tests.baselines.fixtures import DEVANAGARI, HAN, THAI, compute_accuracy, make_task, replace_split

NAMES = [system.name for system in CLASSICAL_SYSTEMS if not system.allows_collapse]
FAST_NAMES = [name for name in NAMES if name != "random-forest"]
EDGE_CASE_TEXTS = ["", "   ", "@user http://a.b 123 !!!", "\0", "unseen 語", "x" * 20_000]


@pytest.mark.parametrize("name", NAMES)
def test_a_system_learns_is_deterministic_and_round_trips(name, tmp_path):
    task = make_task((50, 25, 15), DEVANAGARI, language="mr")
    result, repeated = (
        run_baseline(name, task, seed=3, save=tmp_path / "model"),
        run_baseline(name, task, seed=3),
    )
    assert compute_accuracy(task, result) > 0.85
    texts = task.split("test").texts + EDGE_CASE_TEXTS
    scores = result.training.model.decision_scores(texts)
    assert scores.shape == (len(texts), 3) and np.isfinite(scores).all()
    assert (repeated.training.model.decision_scores(texts) == scores).all()
    assert (load_model(tmp_path / "model").model.decision_scores(texts) == scores).all()


@pytest.mark.parametrize("name", ["bow-svm", "ngram-svm"])
@pytest.mark.parametrize("syllables", [THAI, HAN], ids=["thai", "han"])
def test_a_script_without_spaces_is_learned(name, syllables):
    task = make_task(syllables=syllables, separator="", dev=False)
    assert compute_accuracy(task, run_baseline(name, task)) > 0.9


@pytest.mark.parametrize("name", FAST_NAMES)
@pytest.mark.parametrize("sizes", [(1, 1), (3, 2), (12, 1), (15, 0, 12, 2, 1)], ids=str)
def test_tiny_and_missing_classes_give_a_complete_run(name, sizes):
    task = make_task(sizes, dev=False)
    result = run_baseline(name, task, allow_collapse=name != "ngram-svm")
    assert len(result.label_indices) == 10 * len(sizes)
    assert all(sizes[index] for index in result.label_indices)
    if name == "ngram-svm":
        gold = task.gold("test").label_indices
        assert (gold == result.label_indices)[np.array(sizes)[gold] > 0].mean() > 0.7


def test_fasttext_svm_takes_the_papers_options_and_a_file_of_vectors(tmp_path):
    task = make_task((40, 15), dev=False)
    train = task.split("train")
    task = replace_split(task, "train", replace(train, texts=[f"{text} " * 4 for text in train.texts]))
    rng = np.random.default_rng(0)
    lines = [
        " ".join(map(str, [word, *rng.normal(size=50)]))
        for word in sorted(set(" ".join(train.texts).split()))
    ]
    (tmp_path / "words.vec").write_text("\n".join(lines))
    options = {
        "vectors": tmp_path / "words.vec",
        "balance": "oversample",
        "scalings": "min-max",
        "kernels": "rbf",
    }
    result = run_baseline("fasttext-svm", task, options=options)
    assert compute_accuracy(task, result) > 0.9
    assert result.record["settings"].items() >= {"scaling": "min-max", "vectors": "words.vec"}.items()


def test_held_out_scores_ignore_ngrams_unseen_in_training():
    def compute_dev_scores(suffix):
        task = make_task()
        train = task.split("train")
        dev = Split(
            [f"dev{row}" for row in range(240)], [text + suffix for text in train.texts * 3], train.labels * 3
        )
        options = {"costs": "1", "thresholds": False}
        return run_baseline(
            "bow-svm", replace_split(task, "dev", dev), options=options
        ).training.held_out.scores

    np.testing.assert_allclose(compute_dev_scores(" words never learned"), compute_dev_scores(""), atol=1e-4)


def test_many_classes_are_learned():
    task = make_task([6] * 25, dev=False, test_size=2)
    assert compute_accuracy(task, run_baseline("ngram-svm", task)) > 0.95


def test_a_large_bag_of_words_falls_back_to_the_linear_kernel(monkeypatch):
    monkeypatch.setattr(kernels, "MAX_EXACT_EXAMPLES", 50)
    assert run_baseline("romanian-svm", make_task()).record["settings"]["kernel"] == "linear"


class PublicFilesOnly(dict):
    def __getitem__(self, path):
        assert not path.startswith("hidden/")
        return super().__getitem__(path)


def test_hidden_files_are_never_opened():
    task = Task(PublicFilesOnly(make_task().files))
    assert run_baseline("bow-svm", task).run
    assert len(cross_validate("bow-svm", task, 2).examples) == 90


def test_the_final_model_learns_from_dev_but_never_from_the_split_it_labels():
    task = make_task((20, 20, 0), dev=False)
    test = task.labelled("test")
    task = replace_split(task, "dev", replace(test, ids=[f"dev-{item}" for item in test.ids]))
    assert 2 in run_baseline("bow-svm", task).label_indices
    assert 2 not in run_baseline("bow-svm", task, split="dev").label_indices
    open_test = Task.build(task.info, {"train": task.split("train"), "test": test}, hidden=())
    assert 2 not in run_baseline("bow-svm", open_test).label_indices


def test_cross_validation_does_not_leak_through_duplicates():
    task = make_task((120, 0), dev=False)
    train = task.split("train")
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("abcdefgh "), 40)) for _ in train.texts]
    labels = rng.choice(task.info.labels, 120).tolist()
    task = replace_split(task, "train", Split(list(map(str, range(240))), texts * 2, labels * 2))
    held_out = cross_validate("bow-svm", task, 3, allow_collapse=True)
    assert (held_out.scores.argmax(axis=1) == held_out.examples.label_indices).mean() < 0.65


def test_a_single_class_run_is_rejected_unless_the_split_is_tiny():
    def make_unseen_script_task(count):
        return replace_split(make_task(), "test", Split(list(map(str, range(count))), ["語"] * count))

    with pytest.raises(CollapseError, match="labelled every post class"):
        run_baseline("bow-svm", make_unseen_script_task(30))
    assert len(run_baseline("bow-svm", make_unseen_script_task(3)).label_indices) == 3


@pytest.mark.parametrize("name", FAST_NAMES)
def test_texts_that_are_empty_after_cleaning_raise_input_error(name):
    with pytest.raises(InputError, match=r"collapsed|No word is left"):
        run_baseline(name, make_task((8, 8)), options={"add_steps": "latin"})


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: run_baseline("svm", make_task()), "no baseline named 'svm'"),
        (lambda: run_baseline("bow-svm", make_task((9, 0))), "only posts labelled class0"),
        (lambda: run_baseline("bow-svm", make_task(), split="train"), "--folds"),
        (lambda: run_baseline("bow-svm", make_task(), options={"depth": 1}), "no option 'depth'"),
        (lambda: run_baseline("bow-svm", make_task(), options={"costs": "0"}), "not in the range"),
        (lambda: cross_validate("bow-svm", make_task((2, 2), dev=False), 9), "folds"),
    ],
)
def test_an_invalid_request_names_its_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_help_and_list_import_no_numerical_library():
    code = (
        "import sys; from baselines.cli import main;"
        "[main([argument], standalone_mode=False) for argument in ('--help', 'list')];"
        "print({'numpy', 'rich', 'torch'} & sys.modules.keys(), file=sys.stderr)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr == "set()\n"


def test_api_and_commands_import_no_heavy_library():
    code = (
        "import sys, baselines.api, baselines.commands.run, baselines.commands.reproduce;"
        "print({'torch', 'fasttext', 'flask', 'sklearn'} & sys.modules.keys())"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(("name", "min_macro_f1"), [("bow-svm", 0.7489), ("ngram-svm", 0.87)])
def test_mold_macro_f1_does_not_regress(shared, name, min_macro_f1):
    task = get_task("mold", shared / "data" / "mold")
    assert scorer.score(task, run_baseline(name, task).run).macro_f1 > min_macro_f1
