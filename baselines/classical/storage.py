"""Serialize a fitted pipeline as JSON and NumPy arrays. Loading instantiates only `STORED_CLASSES`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
lazy from sklearn.feature_extraction.text import TfidfTransformer
lazy from sklearn.naive_bayes import MultinomialNB
lazy from sklearn.pipeline import Pipeline
lazy from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler
lazy from sklearn.svm import LinearSVC

from baselines.text.vectors import WordVectors
from scorer.errors import InputError
lazy from baselines.classical.column_model import ColumnModel
lazy from baselines.classical.kernels import KernelSvm, PairwiseSvm
lazy from baselines.classical.model import PipelineModel
lazy from baselines.classical.ngram_features import NgramVectorizer
lazy from baselines.classical.ngram_members import SimilaritySvm, StrongestWordSvm, WeightedSvm
lazy from baselines.classical.pair_features import ColumnVectorizer, SimilarityVectorizer
lazy from baselines.classical.svm_ensemble import SvmEnsemble
lazy from baselines.classical.token_features import TokenVectorizer
lazy from baselines.classical.token_tagger import TokenTagger
lazy from baselines.classical.trees import TreeEnsemble
lazy from baselines.core.calibration import Calibration
lazy from baselines.text.cleaning import Cleaner
lazy from baselines.text.ngrams import NgramCounter
lazy from baselines.text.sentence_vectors import SentenceVectors

STRUCTURE_FILE, ARRAYS_FILE = "pipeline.json", "arrays.npz"


class StoredClass:
    """`get_class` defers the import until a model needs it. `stored_names` maps attributes to their keys."""

    def __init__(self, get_class: Callable[[], type], **stored_names: str) -> None:
        self.get_class, self.stored_names = get_class, stored_names
        self.attribute_names = {key: attribute for attribute, key in stored_names.items()}


# A saved model stores these class keys and each instance's attributes. When you rename an attribute, pass
# its old name here.
STORED_CLASSES = {
    "Pipeline": StoredClass(lambda: Pipeline),
    "TfidfTransformer": StoredClass(lambda: TfidfTransformer),
    "LinearSVC": StoredClass(lambda: LinearSVC),
    "MultinomialNB": StoredClass(lambda: MultinomialNB),
    "MinMaxScaler": StoredClass(lambda: MinMaxScaler),
    "RobustScaler": StoredClass(lambda: RobustScaler),
    "StandardScaler": StoredClass(lambda: StandardScaler),
    "KernelSvm": StoredClass(lambda: KernelSvm, exact_svm_="exact_"),
    "PairwiseSvm": StoredClass(lambda: PairwiseSvm, class_ends_="ends_"),
    "PipelineModel": StoredClass(lambda: PipelineModel),
    "StrongestWordSvm": StoredClass(lambda: StrongestWordSvm),
    "WeightedSvm": StoredClass(
        lambda: WeightedSvm,
        idf_power="rarity",
        ratio_power="evidence",
        norm_power="damping",
        squared_weights_="squares_",
    ),
    "Committee": StoredClass(lambda: SvmEnsemble, trained_classes_="present_", estimators_="fitted_"),
    "NgramViewer": StoredClass(
        lambda: NgramVectorizer,
        max_characters="characters",
        max_words="words",
        character_counter_="characters_",
        word_counter_="words_",
    ),
    "Thresholds": StoredClass(
        lambda: Calibration, weights="weights_", offsets="offsets_", objective="value_"
    ),
    "Trees": StoredClass(
        lambda: TreeEnsemble,
        tree_count="count",
        min_leaf_size="leaf",
        max_depth="depth",
        fitted_depth_="deepest_",
        probabilities_="shares_",
    ),
    "SentenceVectors": StoredClass(lambda: SentenceVectors, preset="recipe"),
    "WordVectors": StoredClass(
        lambda: WordVectors, ngrams="pieces", min_length="shortest", max_length="longest"
    ),
    "Cleaner": StoredClass(lambda: Cleaner),
    "NgramCounter": StoredClass(lambda: NgramCounter, max_length="longest"),
    # Format 2 adds these.
    "ColumnModel": StoredClass(lambda: ColumnModel),
    "ColumnVectorizer": StoredClass(lambda: ColumnVectorizer),
    "SimilarityVectorizer": StoredClass(lambda: SimilarityVectorizer),
    "SimilaritySvm": StoredClass(lambda: SimilaritySvm),
    "TokenVectorizer": StoredClass(lambda: TokenVectorizer),
    "TokenTagger": StoredClass(lambda: TokenTagger),
}


def save_estimator(estimator: object, directory: Path) -> None:
    arrays: list[NDArray] = []
    class_names = {stored.get_class(): name for name, stored in STORED_CLASSES.items()}

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays.append(value)
            return {"array": len(arrays) - 1}
        if sparse.issparse(value):
            return {"sparse": encode([value.data, value.indices, value.indptr]), "shape": encode(value.shape)}
        if isinstance(value, Path):
            return value.name
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, list | tuple):
            return [encode(item) for item in value]
        if isinstance(value, dict):
            return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}
        if class_name := class_names.get(type(value)):
            stored_names = STORED_CLASSES[class_name].stored_names
            state = {stored_names.get(name, name): encode(item) for name, item in vars(value).items()}
            return {"class": class_name, "state": state}
        return value

    (directory / STRUCTURE_FILE).write_text(json.dumps(encode(estimator)), encoding="utf-8")
    np.savez(directory / ARRAYS_FILE, *arrays, allow_pickle=False)


def load_estimator(directory: Path) -> Any:
    def decode(entry: dict[str, Any]) -> Any:
        if entry.keys() == {"array"}:
            return arrays[f"arr_{entry['array']}"]
        if entry.keys() == {"sparse", "shape"}:
            matrix = sparse.csr_array(tuple(entry["sparse"]), shape=tuple(entry["shape"]))
            matrix.check_format()  # SciPy's compiled code does not check indices
            return matrix
        if entry.keys() == {"dict"}:
            return dict(entry["dict"])
        if entry.keys() == {"class", "state"}:
            if not (stored := STORED_CLASSES.get(entry["class"])):
                raise ValueError(f"{entry['class']!r} is not a supported class")
            estimator: object = object.__new__(stored.get_class())
            for key, value in dict(entry["state"]).items():
                vars(estimator)[stored.attribute_names.get(key, key)] = value
            return estimator
        return entry

    try:
        with (directory / ARRAYS_FILE).open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return json.loads((directory / STRUCTURE_FILE).read_bytes(), object_hook=decode)
    except (ValueError, KeyError, TypeError, EOFError, BadZipFile, RecursionError) as error:
        raise InputError(f"The model in {directory} is damaged or not from Podium: {error}") from error
