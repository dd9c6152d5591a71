"""Kokoro-82M: many good voices on any CPU."""
