"""What Piper and Kokoro share: ONNX networks that turn espeak's phonemes into speech, on the CPU."""
