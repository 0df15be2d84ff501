"""The benchmarks and the load test. docs/benchmarks.md says how to run each, and what it measured."""
