"""Learn an encoder and write it as ONNX. `options`, `data` and `judging` need no torch."""
