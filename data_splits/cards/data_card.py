"""Render a task's data card: class distribution, text lengths and class-specific words."""

from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np

from data_splits.cards.word_statistics import ClassStatistics, find_specific_words
from data_splits.sources.task_editing import read_split
from data_splits.sources.task_splits import read_releasable_splits
from data_splits.splitting.strata import compute_strata
from scorer.messages import format_count, format_list
from scorer.report.escaping import escape_markdown
from scorer.report.render.table import Column, ReportTable
from scorer.task import Split, Task, TaskInfo
from scorer.task_types.registry import DEFAULT_TASK_TYPE

_MAX_WORD_COUNT_TEXTS = 200_000
_CLASS_COLUMN = Column("class", "Class")
_ALL_ITEMS = "All"  # stands in for the classes of a task without any
_MAX_SLICE_VALUES = 50


def render_data_card(task: Task, *, with_hidden: bool = False, splits: Collection[str] | None = None) -> str:
    """Return Markdown. Without `with_hidden`, hidden/ is not read, so participants may see the result."""
    return build_data_card(task, with_hidden, splits).to_markdown()


def build_data_card(task: Task, with_hidden: bool = False, splits: Collection[str] | None = None) -> DataCard:
    card = DataCard(task.info, read_releasable_splits(task, splits))
    if with_hidden:
        card.add_hidden_labels(task)
    return card


class DataCard:
    """Initially counts only visible labels. `add_hidden_labels` adds the hidden ones to the same counts."""

    def __init__(self, info: TaskInfo, splits: Mapping[str, Split]) -> None:
        self.info = info
        self.splits = dict(splits)
        self.is_confidential = False
        self.sampling_step = 1 + sum(map(len, splits.values())) // _MAX_WORD_COUNT_TEXTS
        self.statistics_by_label = {label: ClassStatistics() for label in info.labels or [_ALL_ITEMS]}
        self.class_sizes: dict[str, Counter[str]] = {}
        for name, split in splits.items():
            self._count_texts(name, split)

    def add_hidden_labels(self, task: Task) -> None:
        self.is_confidential = True
        for name, split in self.splits.items():
            if split.labels is None or self.info.slices:
                self.splits[name] = read_split(task, name)
            if split.labels is None:
                self._count_texts(name, self.splits[name])

    def to_markdown(self) -> str:
        info = self.info
        sizes = [
            f"{len(split):,} {name}{'' if split.labels else ' (no labels here)'}"
            for name, split in self.splits.items()
        ]
        metadata = {
            "Task": info.name,
            "Language": info.language,
            "Task type": "" if info.task_type == DEFAULT_TASK_TYPE else info.task_type,
            "Labels": ", ".join(info.labels),
            "Positive labels": ", ".join(info.positive),
            "Inputs besides the text": ", ".join(info.inputs),
            "Attachments": info.attachment and f"the files named in the column {info.attachment}",
            "Scores are broken down by": ", ".join(info.slices),
            "Items": ", ".join(sizes),
            "Official metric": {each.name: each.title for each in info.bound_type.metrics}.get(
                info.metric, info.metric
            ),
            "Licence": info.licence,
            "Source": info.source,
            "Citation": info.citation,
        }
        sections = [
            f"# {escape_markdown(info.title or info.name)}",
            "**For organizers only: this card counts hidden labels.**" if self.is_confidential else "",
            escape_markdown(info.description),
            "\n".join(f"- **{name}:** {escape_markdown(value)}" for name, value in metadata.items() if value),
        ]
        sections += [table.to_markdown().strip().removeprefix("#") for table in self.build_tables()]
        return "\n\n".join(filter(None, sections)) + "\n"

    def build_tables(self) -> list[ReportTable]:
        labelled = {name: split for name, split in self.splits.items() if split.labels}
        tables = []
        if labelled:
            tables += [self._build_class_table(labelled)] if self.info.labels else []
            tables += [] if self.info.bound_type.has_label_targets else [self._build_target_table(labelled)]
            tables.append(self._build_length_table(labelled))
            tables += [self._build_word_table()] if len(self.info.labels) > 1 else []
        if self.is_confidential:
            tables += map(self._build_slice_table, self.info.slices)
        return tables

    def _count_texts(self, name: str, split: Split) -> None:
        if not split.labels:
            return
        texts_by_label = {_ALL_ITEMS: split.texts}
        if labels := self.info.labels:
            strata = compute_strata(self.info.bound_type, split.labels, split.texts)[1]
            rows, codes = np.nonzero(strata) if strata.ndim == 2 else (np.arange(len(strata)), strata)
            texts_by_label = {label: [] for label in labels}
            for row, code in zip(rows.tolist(), codes.tolist(), strict=True):
                if code < len(labels):
                    texts_by_label[labels[code]].append(split.texts[row])
        self.class_sizes[name] = Counter({label: len(texts) for label, texts in texts_by_label.items()})
        for label, texts in texts_by_label.items():
            self.statistics_by_label[label].add_texts(texts, self.sampling_step)

    def _build_class_table(self, splits: Mapping[str, Split]) -> ReportTable:
        sizes = {name: (self.class_sizes[name], len(split)) for name, split in splits.items()}
        if len(sizes) > 1:
            sizes["Total"] = (sum(self.class_sizes.values(), Counter()), sum(map(len, splits.values())))
        columns = [_CLASS_COLUMN]
        rows: list[list[object]] = [[label] for label in (*self.info.labels, "Total")]
        for name, (counts, total) in sizes.items():
            columns.append(Column(name, "items", "integer", name))
            columns.append(Column(f"{name}_share", "share", "percent", name))
            for row, size in zip(rows, [*(counts[label] for label in self.info.labels), total], strict=True):
                row += [size, size / total]
        notes = []
        if self.info.bound_type.has_numeric_targets:
            notes.append("Each item counts for its most probable class.")
        if any(counts.total() != total for counts, total in sizes.values()):
            notes.append("An item can have several classes or none. Total is the number of items.")
        return ReportTable("classes", "Classes", columns, rows, notes)

    def _build_target_table(self, splits: Mapping[str, Split]) -> ReportTable:
        task_type = self.info.bound_type
        summaries = [
            task_type.summarize(task_type.parse_cells(split.labels or [], split.texts))
            for split in splits.values()
        ]
        # The class table has any figure that is named after a class.
        names = dict.fromkeys(
            name for summary in summaries for name in summary if name not in self.info.labels
        )
        rows = [
            [name[:1].upper() + name[1:], *(round(summary.get(name, 0), 3) for summary in summaries)]
            for name in names
        ]
        columns = [Column("statistic", "Statistic"), *(Column(name, name, "integer") for name in splits)]
        return ReportTable("targets", "Targets", columns, rows)

    def _build_slice_table(self, column: str) -> ReportTable:
        counts = {name: Counter(split.columns.get(column, ())) for name, split in self.splits.items()}
        values = sum(counts.values(), Counter()).most_common()
        rows = [
            [value or "(none)", *(own[value] for own in counts.values())]
            for value, _ in values[:_MAX_SLICE_VALUES]
        ]
        columns = [Column("value", column), *(Column(name, name, "integer") for name in counts)]
        notes = [f"The {_MAX_SLICE_VALUES} largest of {len(values):,}."] if len(values) > len(rows) else []
        return ReportTable(f"slices-{column}", f"Items by {column}", columns, rows, notes)

    def _build_length_table(self, split_names: Collection[str]) -> ReportTable:
        rows = []
        for label, statistics in self.statistics_by_label.items():
            if len(lengths := np.array(statistics.lengths)):
                mean, median = round(float(lengths.mean()), 1), float(np.median(lengths))
                characters = round(statistics.character_count / len(lengths), 1)
                rows.append([label, mean, median, int(lengths.min()), int(lengths.max()), characters])
        titles = ["Mean words", "Median", "Shortest", "Longest", "Mean characters"]
        columns = [_CLASS_COLUMN, *(Column(title.lower(), title, "integer") for title in titles)]
        note = f"Over {format_list(split_names)}. White space separates words."
        return ReportTable("lengths", "Text lengths", columns, rows, [note])

    def _build_word_table(self) -> ReportTable:
        counts = {label: statistics.word_counts for label, statistics in self.statistics_by_label.items()}
        words = find_specific_words(counts)
        unspecific_count = words.word_count - sum(words.specific_counts.values())
        rows = [
            [label, size, ", ".join(word[:30] for word in words.top_words[label])]
            for label, size in words.specific_counts.items()
        ]
        note = (
            "A word is specific to a class when it occurs there more often than in all other classes "
            "together. Ignoring case and surrounding punctuation, the texts have "
            f"{format_count(words.word_count, 'distinct word')}, {unspecific_count:,} "
            "of them specific to no class."
        )
        if self.sampling_step > 1:
            note += f" These counts are from a sample of one text in {self.sampling_step}."
        columns = [Column("words", "Specific words", "integer"), Column("top", "Most distinctive", "prose")]
        return ReportTable("words", "Specific words", [_CLASS_COLUMN, *columns], rows, [note])
