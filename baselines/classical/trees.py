"""scikit-learn's decision trees, kept as plain arrays: its own tree objects can only be saved by pickling."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
lazy from sklearn.ensemble import RandomForestClassifier
lazy from sklearn.tree import DecisionTreeClassifier

from baselines.classical.kernels import Features

LEAF = -1
# Up to this size, threads cost more than they save.
MAX_SERIAL_EXAMPLES = 1_000


class TreeEnsemble(BaseEstimator):
    """One decision tree, or a random forest of `tree_count` trees."""

    def __init__(
        self, tree_count: int = 1, min_leaf_size: int = 1, max_depth: int | None = None, seed: int = 0
    ) -> None:
        self.tree_count = tree_count
        self.min_leaf_size = min_leaf_size
        self.max_depth = max_depth
        self.seed = seed

    def fit(self, features: Features, label_indices: NDArray, sample_weight: NDArray | None = None) -> Self:
        settings = {
            "min_samples_leaf": self.min_leaf_size,
            "max_depth": self.max_depth,
            "random_state": self.seed,
        }
        if self.tree_count == 1:
            estimators = [DecisionTreeClassifier(**settings).fit(features, label_indices, sample_weight)]
        else:
            job_count = -1 if len(label_indices) > MAX_SERIAL_EXAMPLES else None
            forest = RandomForestClassifier(self.tree_count, n_jobs=job_count, **settings)
            estimators = forest.fit(features, label_indices, sample_weight).estimators_
        trees = [tree.tree_ for tree in estimators]
        self.classes_ = np.unique(label_indices)
        self.fitted_depth_ = max(tree.max_depth for tree in trees)
        self.roots_ = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        children = np.vstack([np.column_stack([tree.children_left, tree.children_right]) for tree in trees])
        offsets = np.repeat(self.roots_, [tree.node_count for tree in trees])[:, None]
        self.children_ = np.where(children == LEAF, LEAF, children + offsets)
        self.feature_ = np.concatenate([tree.feature for tree in trees])
        self.threshold_ = np.concatenate([tree.threshold for tree in trees])
        self.probabilities_ = np.concatenate([tree.value[:, 0] for tree in trees])
        return self

    def predict_proba(self, features: Features) -> NDArray:
        """Traverse all trees for all examples at once, one level per iteration."""
        features = sparse.csr_array(features, dtype=np.float32).sorted_indices()
        nodes = np.tile(self.roots_, features.shape[0])
        active = np.arange(len(nodes))
        for _ in range(self.fitted_depth_):
            active = active[self.children_[nodes[active], 0] != LEAF]
            if not len(active):
                break
            current, rows = nodes[active], active // len(self.roots_)
            goes_right = features[rows, self.feature_[current]] > self.threshold_[current]
            nodes[active] = self.children_[current, goes_right.astype(np.intp)]
        return self.probabilities_[nodes.reshape(-1, len(self.roots_))].mean(axis=1)
