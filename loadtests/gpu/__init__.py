"""The checks and timings for a machine with a GPU. docs/gpu.md describes them."""
