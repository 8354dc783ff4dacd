"""Draw a split's row order, ids and parts so that they leak nothing about its labels."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from data_splits.duplicates.index import DuplicateIndex
from data_splits.hashing import Hashes, Indices, Strata, compute_sort_keys, derive_key, hash_texts, mix_bits
from data_splits.splitting.strata import get_rarest_strata
from data_splits.splitting.stratification import assign_stratified_splits

_GENERATED_ID = re.compile(r"[\w-]+-[0-9a-f]{6}-\d+")


def draw_blind_order(texts: Sequence[str], ids: Sequence[str], seed: int) -> Indices:
    """Shuffle by `texts` and `ids` only, so that even `seed` reveals no label or source line.

    `ids` holds empty strings for items that have no id yet.
    """
    hashes = hash_texts(map(str.__add__, ids, texts, strict=True))
    return np.argsort(compute_sort_keys(hashes, derive_key("order", seed)), kind="stable")


def generate_ids(split: str, texts: Sequence[str]) -> list[str]:
    """Return ids such as test-4f0c2a-001 for the shuffled `texts`.

    The tag hashes the texts and their order, so a run made for another shuffle is rejected.
    """
    tag = int(derive_key(len(texts), *texts[:1000])) % 16**6
    width = len(str(len(texts)))
    return [f"{split}-{tag:06x}-{number:0{width}}" for number in range(1, len(texts) + 1)]


def has_generated_ids(ids: Iterable[str]) -> bool:
    """Whether any of `ids` has the format of `generate_ids`."""
    return any(map(_GENERATED_ID.fullmatch, ids))


def draw_parts(
    duplicates: DuplicateIndex, classes: Strata, public_share: float, seed: int, known_parts: Sequence[str]
) -> list[str]:
    """Draw stratified parts. Copies share a part, or public scores would leak private labels.

    A row with a non-empty entry in `known_parts` keeps that part, and its copies join it. `duplicates` covers
    exactly the rows of `classes`.
    """
    if not public_share:
        return ["private"] * len(classes)
    clusters = duplicates.clusters
    parts = np.array(known_parts, object)
    if (is_known := parts != "").any():
        part_by_cluster = dict(zip(clusters[is_known].tolist(), parts[is_known], strict=True))
        parts[~is_known] = [part_by_cluster.get(cluster, "") for cluster in clusters[~is_known].tolist()]
    if (is_free := parts == "").any():
        sort_keys = compute_secret_sort_keys(duplicates.hashes[is_free], classes[is_free], "parts", seed)
        shares = [1 - public_share, public_share]
        drawn = assign_stratified_splits(
            clusters[is_free], classes[is_free], sort_keys, shares, first_is_train=True
        )
        parts[is_free] = np.array(["private", "public"], object)[drawn]
    return parts.tolist()


def compute_secret_sort_keys(hashes: Hashes, classes: Strata, purpose: str, seed: int) -> Hashes:
    """Key the sort by the labels too. With keys from `seed` alone, a class's cut-off would leak labels."""
    label_hashes = mix_bits(hashes + get_rarest_strata(classes).astype(np.uint64))
    return compute_sort_keys(label_hashes, derive_key(purpose, seed, label_hashes.sum(dtype=np.uint64)))
