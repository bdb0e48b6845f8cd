"""Each built-in encoder: its spec, and its ONNX graph built from the makers' weights."""
