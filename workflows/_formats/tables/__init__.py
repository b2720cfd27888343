"""The one reader and writer of tables. docs/tables.md says what they accept."""

from franchise._formats.tables.partitions import TableSource
from franchise._formats.tables.reading import read_chunks, read_table
from franchise._formats.tables.table import Table
from franchise._formats.tables.writing import check_table_name, check_table_output, write_table

__all__ = [
    "Table",
    "TableSource",
    "check_table_name",
    "check_table_output",
    "read_chunks",
    "read_table",
    "write_table",
]
