"""whyword against itself in float32, against the stock tools, and against the strongest peers."""
