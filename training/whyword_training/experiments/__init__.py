"""Experiments: train, export and measure the models of a recipe. docs/experiments.md describes them."""
