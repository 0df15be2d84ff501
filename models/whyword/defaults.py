"""The embedded models that run when none is named."""

DEFAULT_MODEL = "xlmr-sentiment"
DEFAULT_CHOOSER = "xlmr-commonsense"
"""For questions with options."""
DEFAULT_PROBER = "xlmr"
"""For statements that a masked language model ranks."""
