"""Comparing fingerprints, which name what decides a model's answers. docs/formats.md says how one is made."""

SHORT_DIGITS = 16
"""How many of a fingerprint's digits stand for the weights, config and vocabulary. Format 1 stored these alone."""


def matches(stored: str, current: str) -> bool:
    """Whether a file with the `stored` fingerprint belongs to the model that has the `current` one."""
    return stored in (current, current[:SHORT_DIGITS])
