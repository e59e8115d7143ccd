"""ONNX models, and running them over windows."""
