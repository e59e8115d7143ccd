"""From a trained network to a self-describing ONNX file, with its float weights beside it."""
