"""Running graphs on ONNX Runtime: providers, the text encoder and DDIM."""
