"""Whisper as a front end: its encoder, and one step of its decoder, on ONNX Runtime."""
