"""Explain every row of a file, with a local model, a service or a Ray cluster, in a run that can be resumed."""

from whyword_client.batch.items import Items
from whyword_client.batch.run import Explainer, Tally, finished, run_batch

__all__ = ["Explainer", "Items", "Tally", "finished", "run_batch"]
