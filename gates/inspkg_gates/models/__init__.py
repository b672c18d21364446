"""Reads and checks ONNX files before they are packaged. A line PC never imports this."""
