"""The options of `make_task`, and constants shared by all layers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from scorer.errors import InputError
from scorer.task_types.registry import DEFAULT_TASK_TYPE

DEFAULT_SIMILARITY = 0.6
SPLITS = ("train", "dev", "test")
TRAIN, DEV, TEST = range(3)
UNSCORED = "unscored"  # the part of items that no score counts


@dataclass(frozen=True)
class MakeOptions:
    """The field names are the keys of hidden/make.json.

    A column is a header name or a position from 1. `dev_share` and `test_share` are fractions of the rows to
    split.
    """

    name: str
    text: str | int
    label: str | int | Sequence[str | int]  # several are the classes of one task; none finds them
    id: str | int | None = None
    group: str | int | None = None
    language: str = ""
    metric: str = ""  # defaults to the first of the task type
    dev_share: float = 0.1
    test_share: float = 0.2  # 1 makes a test set with no training data
    public_share: float = 0.3
    label_map: Mapping[str, str] = field(default_factory=dict)
    mask: bool = False
    seed: int | None = None  # None draws a secret seed
    drop_labels: Collection[str] = ()
    labels: Sequence[str] = ()  # defaults to the labels of the visible rows, sorted
    hide_dev: bool = False
    keep_overlap: bool = False
    similarity: float = DEFAULT_SIMILARITY
    aliases: Mapping[str, str] = field(default_factory=dict)
    title: str = ""
    description: str = ""
    licence: str = ""
    citation: str = ""
    source: str = ""
    parent: str = ""
    split_column: str | int | None = None  # holds each row's published split
    split_map: Mapping[str, str] = field(default_factory=dict)  # other values of `split_column` to splits
    ignore_split_column: bool = False
    test_text: str | int | None = None  # the columns of the test and dev files, where their names differ
    test_label: str | int | None = None
    task_type: str = DEFAULT_TASK_TYPE
    positive: Sequence[str] = ()
    inputs: Sequence[str | int] = ()  # columns that participants get beside the text
    slices: Sequence[str | int] = ()  # columns that scores are broken down by
    attachment: str | int | None = None  # a column of file paths
    keep_order: bool = False  # of published dev and test splits, so that runs without ids match by order

    def __post_init__(self) -> None:
        shares = {"dev": self.dev_share, "test": self.test_share, "public": self.public_share}
        for name, share in shares.items():
            if not 0 <= share < 1 and (name, share) != ("test", 1):
                raise InputError(f"The {name} share must be a fraction from 0 to below 1; got {share}.")
        if not 0.5 <= self.similarity <= 1:
            raise InputError(f"The similarity must be from 0.5 to 1; got {self.similarity}.")
        if self.split_column is not None and self.ignore_split_column:
            raise InputError("--split-column and --ignore-split-column exclude each other.")
        if self.split_map and self.split_column is None:
            raise InputError("--map-split needs --split-column.")
        if self.is_test_only and self.split_column is not None:
            raise InputError("--test-share 1 puts every row in test, so it excludes --split-column.")

    @property
    def label_keys(self) -> tuple[str | int, ...]:
        if isinstance(self.label, str | int):
            return (self.label,) if self.label != "" else ()
        return tuple(self.label)

    @property
    def is_test_only(self) -> bool:
        return self.test_share == 1
