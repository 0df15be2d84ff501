"""A fingerprint names the files that decide a model's answers. docs/formats.md says how it is made."""

SHORT = 16
"""The digits that stand for the weights, config and vocabulary. Files of format 1 hold these alone."""


def matches(stored: str, current: str) -> bool:
    """Whether what was `stored` belongs to the model that has the `current` fingerprint."""
    return stored in (current, current[:SHORT])
