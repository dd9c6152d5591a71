"""The server's log, as text or as JSON lines. It goes to standard error, since standard output may carry audio."""

import json
import logging
from datetime import UTC, datetime

from tts_server.settings import Settings


class JsonLines(logging.Formatter):
    """A record's `fields`, given in its `extra`, become keys of their own."""

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname, "logger": record.name, "message": record.getMessage()}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line | getattr(record, "fields", {}))


def configure_server_log(settings: Settings) -> None:
    handler = logging.StreamHandler()
    if settings.log_format == "json":
        handler.setFormatter(JsonLines())
        logging.captureWarnings(True)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", handlers=[handler])
    logging.getLogger("tts_server").setLevel(logging.INFO)
