"""Pixels to views: ONNX graphs, the runtime that runs them, and what is pooled from them."""
