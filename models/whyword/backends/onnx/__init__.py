"""A bundle on ONNX Runtime: tokens, packing, sessions and devices."""
