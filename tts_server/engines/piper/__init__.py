"""Piper's ONNX voices: real speech on any CPU."""
