"""The classical systems and their options."""

from functools import partial

import click

from baselines.core.options import (
    FILE_PATH,
    CommaSeparatedList,
    make_choice_option,
    make_count_option,
    make_grid_option,
    make_option,
)
from baselines.core.system import System
from baselines.text.step_names import STEPS
from scorer.task_types.registry import TASK_TYPE_NAMES
lazy from baselines.classical import bag_of_words, fasttext_svm, model, ngram_svm, trivial

BASE_STEPS = "normalize,mask,lowercase"
BAG_STEPS = f"{BASE_STEPS},punctuation"
ROMANIAN_STEPS = "normalize,reply-prefix,links,lowercase,punctuation,stopwords,diacritics,lemmas"
SCALINGS = ("none", "min-max", "robust")
LIBRARIES = ("scikit-learn", "numpy")
THRESHOLDS_OPTION = make_option(
    "--thresholds/--no-thresholds", "Tune each class's threshold for the official metric.", default=True
)
_BALANCE_HELP = "Use class weights, oversample to the largest class, or resample to the mean class size."
_FASTTEXT_HELP = "How to train the vectors. paper: CBOW, window 3, 50 epochs; slower, with lower scores."


def _make_step_options(default: str) -> list[click.Option]:
    step_list = CommaSeparatedList(click.Choice(list(STEPS)), allow_empty=True)
    make_steps_option = partial(make_option, type=step_list, metavar="A,B")
    return [
        make_steps_option("--steps", "Preprocessing steps; see `baselines list --steps`.", default=default),
        make_steps_option("--with add_steps", "Add these steps.", default=""),
        make_steps_option("--without drop_steps", "Omit these steps.", default=""),
    ]


def _make_bag_options(ngrams: int, steps: str = BAG_STEPS, balance: str = "weights") -> list[click.Option]:
    return [
        *_make_step_options(steps),
        make_count_option("--ngrams", "Maximum length of word n-grams.", maximum=5, default=ngrams),
        make_choice_option("--weighting", "log-tf-idf tf-idf counts", "The feature value of an n-gram."),
        make_choice_option("--balance", "weights oversample resample none", _BALANCE_HELP, balance),
    ]


def _make_svm_options(kernels: str, costs: str) -> list[click.Option]:
    return [
        make_grid_option("--kernel kernels", "Kernels", kernels, ("linear", "rbf", "poly", "sigmoid")),
        make_grid_option("--C costs", "Values of C", costs),
    ]


_define_system = partial(
    System, load=lambda directory: model.load_pipeline_model(directory), libraries=LIBRARIES
)
_define_trivial_system = partial(
    System,
    load=lambda directory: trivial.load_trivial_model(directory),
    options=[],
    libraries=("numpy",),
    task_types=TASK_TYPE_NAMES,
    allows_collapse=True,
)
NGRAM_SVM = _define_system(
    "ngram-svm",
    "Blended SVMs on word and character n-grams. Start here.",
    train=lambda job: ngram_svm.train_ngram_svm(job),
    options=[
        *_make_step_options(BASE_STEPS),
        make_count_option("--characters", "Maximum length of character n-grams.", maximum=10, default=5),
        make_count_option("--ngrams", "Maximum length of word n-grams.", maximum=5, default=2),
    ],
    task_types=TASK_TYPE_NAMES,
    uses_inputs=True,
)
CLASSICAL_SYSTEMS = (
    NGRAM_SVM,
    _define_system(
        "bow-svm",
        "An SVM on TF-IDF word unigrams and bigrams.",
        train=lambda job: bag_of_words.train_svm(job),
        options=[*_make_bag_options(2), *_make_svm_options("linear", "1,0.3,3"), THRESHOLDS_OPTION],
    ),
    _define_system(
        "naive-bayes",
        "Multinomial naive Bayes on a bag of words.",
        train=lambda job: bag_of_words.train_naive_bayes(job),
        options=_make_bag_options(1),
    ),
    _define_system(
        "decision-tree",
        "A decision tree on a bag of words.",
        train=lambda job: bag_of_words.train_decision_tree(job),
        options=_make_bag_options(1),
    ),
    _define_system(
        "random-forest",
        "A random forest of 100 trees on a bag of words.",
        train=lambda job: bag_of_words.train_random_forest(job),
        options=_make_bag_options(1),
    ),
    _define_system(
        "fasttext-svm",
        "A kernel SVM on pooled FastText word vectors (HASOC 2023).",
        train=lambda job: fasttext_svm.train_fasttext_svm(job),
        options=[
            *_make_step_options(f"{BAG_STEPS},numbers"),
            make_option("--vectors", "Word2vec, GloVe or fastText vectors, as text or .bin.", type=FILE_PATH),
            make_choice_option("--fasttext", "skip-gram paper", _FASTTEXT_HELP),
            make_choice_option("--pooling", "mean-max-min mean", "Word vector pooling. The paper uses mean."),
            make_grid_option("--scaling scalings", "Scalings", ",".join(SCALINGS), SCALINGS),
            make_choice_option("--balance", "weights oversample resample none", _BALANCE_HELP),
            *_make_svm_options("rbf,linear,sigmoid", "1,0.3,4"),
            make_grid_option("--gamma gammas", "Multiples of scikit-learn's gamma='scale'", "1,0.3"),
            THRESHOLDS_OPTION,
        ],
        libraries=(*LIBRARIES, "fasttext-community"),
    ),
    _define_system(
        "romanian-svm",
        "A kernel SVM on TF-IDF lemmas (News-RO-Offense).",
        train=lambda job: bag_of_words.train_svm(job),
        options=[
            *_make_bag_options(1, ROMANIAN_STEPS, "resample"),
            *_make_svm_options("rbf,linear,poly,sigmoid", "2,0.5"),
            THRESHOLDS_OPTION,
        ],
        libraries=(*LIBRARIES, "simplemma"),
    ),
    _define_trivial_system(
        "majority",
        "The same prediction for every post: the most frequent class, or the mean.",
        train=lambda job: trivial.train_majority(job),
    ),
    _define_trivial_system(
        "random", "Uniformly random predictions.", train=lambda job: trivial.train_random(job)
    ),
)
