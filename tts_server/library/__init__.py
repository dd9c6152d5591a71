"""The Python API. Its public names are those in `tts_server.__all__`."""
