"""Build a task from one subtask's reference files. Every label that comes from them is hidden."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from data_splits.assignment.parts import assign_parts
from data_splits.splitting.blinding import generate_ids
from leaderboard.codabench.data_files import DataFile, Texts, find_texts, has_ids, read_texts
from leaderboard.codabench.golds import guess_task_type, read_gold
from leaderboard.codabench.metrics import MetricHint
from leaderboard.codabench.names import split_words
from leaderboard.codabench.references import BundleData, Reference
from leaderboard.codabench.report import ImportReport
from scorer.errors import InputError
from scorer.messages import format_count, format_list, quote_value
from scorer.task import Split, Task, TaskInfo
from scorer.task.gold import Gold
from scorer.task.gold_table import GoldSettings
from scorer.task_types.base import TaskType
from scorer.task_types.single_label import normalize_label


@dataclass(frozen=True)
class Subtask:
    key: str  # see `BundleData.list_references`
    references: Mapping[str, Reference]  # by split, test first
    column: str = ""  # for a file with one column for each subtask

    def select_files(self, files: Sequence[DataFile]) -> list[DataFile]:
        """Return those whose path names this subtask."""
        return [file for file in files if set(split_words(self.key)) <= file.words]


@dataclass
class TaskBuilder:
    data: BundleData
    hint: MetricHint
    task_type: str  # empty: guess it
    metric: str  # empty: guess it
    report: ImportReport

    def build_task(self, subtask: Subtask, name: str, title: str, others: Sequence[Task]) -> Task:
        """Parts follow those of `others`, so that no item is public in one task and private in another."""
        files = {split: reference.file for split, reference in subtask.references.items()}
        type_name = self.task_type or guess_task_type(list(files.values()), self.hint)
        settings = GoldSettings(task_type=type_name, columns=[subtask.column] if subtask.column else ())
        golds = self._read_golds(name, files, settings)
        if not golds:
            raise InputError(f"None of its reference files is a valid {type_name} gold.")
        if training_file := self._find_training_file(subtask, name):
            files["train"] = training_file
            golds = self._read_golds(name, {split: files[split] for split in (*golds, "train")}, settings)
        splits = {}
        for split, gold in golds.items():
            with self.report.skip_on_error(f"The {split} split of {name}, {files[split].path},"):
                splits[split] = self._build_split(subtask, name, split, gold, files[split])
        if not splits.keys() - {"train"}:
            raise InputError("None of its reference files could be used.")
        first = golds[next(iter(splits))].items
        task_type, metric = self._select_metric(name, first.task_type)
        columns = [split.columns for split in splits.values()]
        inputs = [key for key in columns[0] if all(key in each for each in columns)]
        if dropped := sorted({key for each in columns for key in each} - set(inputs)):
            self.report.add_attention(
                f"{name} lacks the columns {format_list(dropped)}, which only some splits have."
            )
        info = TaskInfo(
            name,
            task_type.labels,
            title=title,
            metric=metric,
            by_order=any(not has_ids(golds[split]) for split in splits if split != "train"),
            label_column=first.label_column,
            sibling_columns=tuple(first.sibling_columns),
            task_type=type_name,
            positive=task_type.positive,
            inputs=tuple(inputs),
        )
        hidden, draft = [split for split in splits if split != "train"], Task.build(info, {})
        for split in hidden:
            splits[split] = replace(
                splits[split], parts=assign_parts(draft, split, splits[split], others, keep_earlier=False)
            )
        task = Task.build(info, splits, hidden)
        for split in splits:
            task.gold(split)  # validates the labels against the texts
        sizes = [
            f"{split} has {format_count(len(splits[split]), 'item')} from {files[split].path}"
            for split in splits
        ]
        classes = (
            f", with the classes {format_list(map(quote_value, info.labels), 12)}" if info.labels else ""
        )
        self.report.add_imported(
            f"Task {name}: {type_name}, ranked by {metric}{classes}. {'; '.join(sizes)}."
        )
        if not self.task_type:
            self.report.add_attention(f"The task type {type_name} is a guess from the reference data.")
        return task

    def _read_golds(
        self, name: str, files: Mapping[str, DataFile], settings: GoldSettings
    ) -> dict[str, Gold]:
        """Return the readable golds, all with the same classes in the same order."""
        golds = {}
        for split, file in files.items():
            with self.report.skip_on_error(f"The {split} split of {name}, {file.path},"):
                golds[split] = read_gold(file, settings)
        class_lists = [tuple(gold.items.labels) for gold in golds.values()]
        if len(set(class_lists)) < 2 or settings.labels is not None:
            return golds
        spellings = {normalize_label(label): label for labels in reversed(class_lists) for label in labels}
        longest = max(class_lists, key=len)
        labels = longest if len(longest) == len(spellings) else sorted(spellings.values())
        if len(class_lists[0]) < len(spellings):
            self.report.add_attention(
                f"Some classes of {name} occur only in its training or development data."
            )
        return self._read_golds(
            name, {split: files[split] for split in golds}, replace(settings, labels=labels)
        )

    def _find_training_file(self, subtask: Subtask, name: str) -> DataFile | None:
        files = {file.content: file for file in subtask.select_files(self.data.training_files)}
        if len(files) == 1:
            return next(iter(files.values()))
        paths = format_list((file.path for file in files.values()), 5)
        reason = f"It could be any of {paths}." if files else "No public file is named as such."
        self.report.add_grouped_attention(
            "No training data was imported for ", name, f". {reason} Add it on the task's page."
        )
        return None

    def _build_split(self, subtask: Subtask, name: str, split: str, gold: Gold, file: DataFile) -> Split:
        items = gold.items
        if split == "train":
            texts = read_texts(file, gold) if not items.task_type.has_text_offsets else None
            texts = texts or (Texts(file.path, items.texts, {}) if items.texts else None)
            if texts is None:
                raise InputError("It has no column of texts.")
        else:
            texts = self._find_hidden_texts(subtask, name, split, gold)
        # Row numbers as ids would misalign a run that counts its rows from 0.
        ids = list(items.ids if has_ids(gold) else texts.ids or generate_ids(split, texts.texts))
        columns = {key: list(cells) for key, cells in texts.inputs.items()}
        return Split(
            ids, list(texts.texts), items.task_type.format(gold.targets), None, columns, items.task_type
        )

    def _find_hidden_texts(self, subtask: Subtask, name: str, split: str, gold: Gold) -> Texts:
        """Prefer what participants had: a text column of the reference could be a note about the label."""
        reference, items = subtask.references[split], gold.items
        groups = self.data.list_text_candidates(reference, split)
        # A file that does not name the subtask may serve all of them, but only ids can confirm that.
        groups = [*map(subtask.select_files, groups), *(groups if has_ids(gold) else ())]
        texts = next(filter(None, (find_texts(gold, files) for files in groups)), None)
        if items.texts and (texts is None or items.task_type.has_text_offsets):
            self.report.add_attention(
                f"The {split} texts come from the reference data, without its other columns. Teams will "
                "download them, so check that they reveal no label."
            )
            return Texts(reference.file.path, items.texts, {})
        if texts is None:
            if items.task_type.has_text_offsets:
                raise InputError("Its spans need the texts, and no input file has exactly its items.")
            self.report.add_grouped_attention(
                f"The {split} split of ",
                name,
                " has ids and labels, but no texts: no one input file has exactly its items. Before opening "
                "the competition, replace the split on the task's page with a file that has ids, texts and "
                "labels.",
            )
            return Texts("", [""] * len(items), {})
        self.report.add_imported(f"The {split} texts of {name} are from {texts.path}.")
        if not has_ids(gold):
            self.report.add_attention(
                f"{reference.file.path} has no ids, so its rows were matched to {texts.path} by order."
            )
        return texts

    def _select_metric(self, name: str, task_type: TaskType) -> tuple[TaskType, str]:
        if self.metric:
            return MetricHint((self.metric,)).apply(task_type) or (task_type, self.metric)
        column = self.hint.column
        source = (
            f"the leaderboard's column {quote_value(column.title or column.key)}" if column else "the bundle"
        )
        if match := self.hint.apply(task_type):
            task_type, metric = match
            self.report.add_attention(
                f"The metric {metric} is a guess from {source}. Compare it with the scoring program."
            )
        else:
            metric = task_type.default_metric
            self.report.add_attention(
                f"No metric of a {task_type.name} task matches {source}, so runs are ranked by {metric}."
            )
        if column and task_type.get_metric(metric).higher_is_better != (column.sorting.lower() != "asc"):
            self.report.add_attention(
                f"{metric} is sorted in the opposite direction from {source}. Check the metric."
            )
        return task_type, metric
