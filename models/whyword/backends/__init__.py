"""From texts to logits: the seam in `backend`, and the ONNX engine, a Python function and a torch module behind it."""
