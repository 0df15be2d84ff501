"""Training a classifier further, so that some words stop mattering or so that it attends to people's rationales."""

from whyword_training.repair.comparison import Comparison
from whyword_training.repair.edited_table import write_edited_table
from whyword_training.repair.run import repair

__all__ = ["Comparison", "repair", "write_edited_table"]
