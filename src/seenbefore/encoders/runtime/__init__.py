"""Compile and run ONNX graphs, on the CPU or a GPU."""
