"""Learn an encoder and write it as ONNX. Only the training itself loads torch."""
