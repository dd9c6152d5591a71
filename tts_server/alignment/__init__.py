"""Where the caller's text lies in the audio."""
