"""The embedded models that run when none is named."""

DEFAULT_MODEL = "xlmr-sentiment"
DEFAULT_CHOOSER = "xlmr-commonsense"
"""For questions with options."""
