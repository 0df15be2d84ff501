"""Tables as people save them: JSON Lines, JSON, CSV, TSV, xlsx, Parquet and plain lines."""

from whyword.data.tables.cells import as_id, as_label, as_list, as_number, fold_label
from whyword.data.tables.columns import Layout, TableRow
from whyword.data.tables.table import Table

__all__ = ["Layout", "Table", "TableRow", "as_id", "as_label", "as_list", "as_number", "fold_label"]
