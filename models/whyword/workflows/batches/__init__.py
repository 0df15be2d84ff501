"""Explain every row of a file, with a local model, a service or a Ray cluster, in a run that can be resumed."""

from whyword.workflows.batches.items import BatchItems
from whyword.workflows.batches.run import BatchProgress, Explainer, finished, run_batch

__all__ = ["BatchItems", "BatchProgress", "Explainer", "finished", "run_batch"]
