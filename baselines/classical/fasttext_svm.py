"""fasttext-svm, the system of Agustian, Idhafi and Rihardi at HASOC 2023."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

from baselines.classical.balancing import ClassBalancer
from baselines.classical.kernel_search import MAX_SEARCH_EXAMPLES, KernelSearch
from baselines.classical.model import create_cleaner
from baselines.classical.validation import create_fold_validation
from baselines.core.system import TrainingJob, TrainingResult
from baselines.text.cleaning import Cleaner
from baselines.text.sentence_vectors import SentenceVectors
from baselines.text.tokens import tokenize_texts

# The paper oversamples only texts with more tokens than this after cleaning.
AUGMENTATION_TOKEN_THRESHOLD = 18
SCALERS = {
    "none": lambda: StandardScaler(with_mean=False, with_std=False),
    "min-max": MinMaxScaler,
    "robust": RobustScaler,
}


def train_fasttext_svm(job: TrainingJob) -> TrainingResult:
    options, labelled = job.options, job.labelled
    cleaner = create_cleaner(job)
    texts = cleaner.fit_transform(labelled.texts)
    job.progress(f"Reading {options['vectors']}" if options["vectors"] else "Training FastText")
    # As in the paper, the word vectors also train on the unlabelled evaluation texts.
    labelled_texts = set(labelled.texts)
    unlabelled = cleaner.transform([text for text in job.evaluation_texts if text not in labelled_texts])
    embedder = SentenceVectors(options["vectors"], options["fasttext"], job.seed, options["pooling"])
    embedder.fit(texts + unlabelled)
    augmented: list[str] = []
    source_rows = np.zeros(0, dtype=np.intp)
    if options["balance"] == "oversample":
        source_rows, augmented = augment_minority_texts(texts, labelled.label_indices, job.info.language)
    vectors = embedder.transform(texts + augmented)
    scalers = {name: SCALERS[name]().fit(vectors[: len(texts)]) for name in options["scalings"]}

    validation = create_fold_validation(job, MAX_SEARCH_EXAMPLES)
    balancer = ClassBalancer(labelled.label_indices, options["balance"], job.seed, source_rows)
    search = KernelSearch(job, validation, balancer)
    kernels, costs = search.list_kernels(), options["costs"]
    job.progress(f"Trying {len(scalers)} scalings and {len(kernels) * len(costs)} SVMs on {validation.name}")
    trials = {
        name: search.find_best_trial(scaler.transform(vectors), kernels[:1], costs[:1])
        for name, scaler in scalers.items()
    }
    scaling = max(trials, key=lambda name: trials[name].objective)
    scaled = scalers[scaling].transform(vectors)
    steps = [cleaner, embedder, scalers[scaling]]
    return search.refit(steps, scaled, search.find_best_trial(scaled, kernels, costs), scaling=scaling)


def augment_minority_texts(
    texts: Sequence[str], label_indices: NDArray, language: str
) -> tuple[NDArray, list[str]]:
    """Return the rows of the long minority-class texts, and those texts without stop words."""
    is_long = np.array([len(tokens) > AUGMENTATION_TOKEN_THRESHOLD for tokens in tokenize_texts(texts)])
    rows = np.flatnonzero(is_long & (label_indices != np.bincount(label_indices).argmax()))
    return rows, Cleaner(["stopwords"], language).fit(texts).transform([texts[row] for row in rows.tolist()])
