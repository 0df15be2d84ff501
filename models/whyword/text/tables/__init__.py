"""Tables as people save them: JSON Lines, JSON, CSV, TSV, xlsx, Parquet and plain lines."""

from whyword.text.tables.cells import as_id, as_label, as_list, as_number, fold_label
from whyword.text.tables.columns import Layout, Row
from whyword.text.tables.table import Table

__all__ = ["Layout", "Row", "Table", "as_id", "as_label", "as_list", "as_number", "fold_label"]
