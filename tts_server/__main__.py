"""The entry point of `python -m tts_server`."""

from tts_server.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
