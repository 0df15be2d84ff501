"""What the graphs, and the backend that feeds them, agree to call a long row."""

LONG_ROW = 1024
"""Past so many tokens, attention takes one head at a time, and a backward pass computes each layer again."""
