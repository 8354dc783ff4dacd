"""Hierarchical F1, for labels that are paths such as "OFF/TIN/IND"."""

from scorer import CustomMetric


def get_nodes(target: str | list[str]) -> set[tuple[str, ...]]:
    """Return the target's labels and all their ancestors."""
    paths = [label.split("/") for label in ([target] if isinstance(target, str) else target)]
    return {tuple(path[: depth + 1]) for path in paths for depth in range(len(path))}


def count_nodes(gold: str | list[str], prediction: str | list[str]) -> tuple[int, int, int]:
    gold_nodes, predicted_nodes = get_nodes(gold), get_nodes(prediction)
    return len(gold_nodes & predicted_nodes), len(gold_nodes), len(predicted_nodes)


def compute_f1(shared_count: float, gold_count: float, predicted_count: float) -> float:
    return 2 * shared_count / (gold_count + predicted_count) if shared_count else 0.0


METRIC = CustomMetric(
    title="Hierarchical F1",
    compute_statistics=count_nodes,
    compute=compute_f1,
    higher_is_better=True,
    bounds=(0, 1),
    task_types=("single-label", "multi-label"),
)
