"""Write CSV data files."""

import csv
from collections.abc import Iterable, Sequence


class _LineBuffer(list[bytes]):
    def write(self, line: str) -> None:
        self.append(line[:-2].encode())


def write_csv(header: Sequence[str], rows: Iterable[Sequence[str]]) -> bytes:
    """Return UTF-8 CSV that `read_table` reads back exactly.

    Do not use it for reports: a text that starts with `=` is not escaped for spreadsheets.
    """
    lines = _LineBuffer()
    # csv.writer quotes only the line breaks that are in `lineterminator`, so pass both CR and LF.
    writer = csv.writer(lines, lineterminator="\r\n")
    writer.writerow(header)
    writer.writerows(rows)
    lines.append(b"")
    return b"\n".join(lines)
