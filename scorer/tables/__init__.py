"""Read files of any supported format into tables of text cells.

table = read_table(Path("train.tsv"))
texts, labels = table.get_column("tweet"), table.get_column(3)
"""

lazy from scorer.tables.decoding import decode
lazy from scorer.tables.limits import Limits
lazy from scorer.tables.reader import read_table
lazy from scorer.tables.sources import find_tables
lazy from scorer.tables.table import Table
lazy from scorer.tables.writing import write_csv

__all__ = ["Limits", "Table", "decode", "find_tables", "read_table", "write_csv"]
