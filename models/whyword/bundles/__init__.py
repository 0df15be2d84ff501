"""Checkpoints and adapters into bundles, their graphs, and the cache."""
