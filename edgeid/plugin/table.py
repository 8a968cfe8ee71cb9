"""CSV for plugins: read a file that a person typed, and keep a cell from running as a formula."""

from edgeid.files.rows import Row, TableError, read_table, spreadsheet_text

__all__ = ["Row", "TableError", "read_table", "spreadsheet_text"]
