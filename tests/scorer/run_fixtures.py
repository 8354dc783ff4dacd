"""A ten-item task, and helpers that build and read runs for it."""

import io
import zipfile

import pytest
import xlsxwriter

from scorer.errors import InputError
from scorer.runs import read_predictions
from scorer.task.items import Items

IDS = [str(1200000000000000001 + 7919 * n) for n in range(10)]
PREDICTIONS = ["NOT", "HOF", "HOF", "NOT", "NOT", "HOF", "NOT", "NOT", "NOT", "HOF"]
TEXTS = [
    f"a post about {thing} and little else"
    for thing in ["tea", "rain", "cats", "maps", "jam", "fog", "owls", "figs", "ink", "oak"]
]
ROWS = list(zip(IDS, PREDICTIONS, strict=True))
ITEMS = Items(("HOF", "NOT"), IDS, TEXTS)


def build_run_csv(template="{id},{label}", header="id,label", ids=IDS, labels=PREDICTIONS, end="\n"):
    rows = [
        template.format(id=item, label=label, n=n, text=TEXTS[n % len(TEXTS)])
        for n, (item, label) in enumerate(zip(ids, labels, strict=False))
    ]
    return end.join([*filter(None, [header]), *rows, ""])


def encode_content(content):
    return content if isinstance(content, bytes) else content.encode()


def read_labels(content, items=ITEMS, **options):
    return [items.labels[code] for code in read_predictions(encode_content(content), items, **options)]


def get_rejection(content, items=ITEMS, **options):
    with pytest.raises(InputError) as exc_info:
        read_labels(content, items, **options)
    return exc_info.value


def get_problem_kinds(content, items=ITEMS):
    return [problem.kind for problem in get_rejection(content, items).problems]


def build_zip(files, method=zipfile.ZIP_DEFLATED):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return output.getvalue()


def build_workbook(sheets, hidden=(), origin=(0, 0)):
    output = io.BytesIO()
    with xlsxwriter.Workbook(output) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(origin[0] + number, origin[1], row)
            if name in hidden:
                sheet.hide()
    return output.getvalue()
