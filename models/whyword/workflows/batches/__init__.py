"""What `batch` and `predict` share: a table's rows as requests, and a run over them that can be resumed."""

from whyword.workflows.batches.items import BatchItems

__all__ = ["BatchItems"]
