"""Logs go to standard error, since standard output may carry audio."""

import logging


def configure_logging(*, server: bool) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s" if server else "%(message)s")
    logging.getLogger("tts_server").setLevel(logging.INFO)
    if not server:
        logging.getLogger("tts_server.speech.utterance").setLevel(logging.WARNING)
