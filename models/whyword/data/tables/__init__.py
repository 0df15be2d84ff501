"""Tables as people save them: JSON Lines, JSON, CSV, TSV, xlsx, Parquet and plain lines.

Start at `table.py`, which tells a file's format and hands it to that format's reader. `columns.py` then matches its
columns to the caller's fields. A fault spoils one row and travels with it; an error spoils the file and is raised.
"""

from whyword.data.tables.cells import as_id, as_label, as_list, as_number, fold_label
from whyword.data.tables.layout import Layout
from whyword.data.tables.rows import TableRow
from whyword.data.tables.table import Table

__all__ = ["Layout", "Table", "TableRow", "as_id", "as_label", "as_list", "as_number", "fold_label"]
