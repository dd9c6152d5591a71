"""The server's log, as text or as JSON lines. It goes to standard error, since standard output may carry audio."""

import hashlib
import json
import logging
import re
from datetime import UTC, datetime

from tts_server.config.settings import Settings

# In a route or in a folder's path, as an error or a traceback may quote one.
_JOB_ID_IN_PATH = re.compile(r"(\bjobs[/\\]+(?:set-aside[/\\]+)?)([0-9a-f]{32})")


def job_label(job_id: str) -> str:
    """What logs and traces call a job. Its id may be its only secret, and cannot be worked out from this."""
    return hashlib.sha256(str(job_id).encode()).hexdigest()[:12]


def _without_job_ids(line: str) -> str:
    return _JOB_ID_IN_PATH.sub(lambda found: f"{found[1]}<{job_label(found[2])}>", line)


class TextLines(logging.Formatter):
    """The text format of the log: each record's time, level and message."""

    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        return _without_job_ids(super().format(record))


class JsonLines(logging.Formatter):
    """The JSON format of the log. A record's `fields`, given in its `extra`, become keys of their own."""

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname, "logger": record.name, "message": record.getMessage()}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return _without_job_ids(json.dumps(line | getattr(record, "fields", {})))


def configure_server_log(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(TextLines())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("tts_server").setLevel(logging.INFO)
    set_log_format(settings)


def set_log_format(settings: Settings) -> None:
    """Change the format of the log that `configure_server_log` has set up. Other handlers stay as they are."""
    is_json = settings.log_format == "json"
    for handler in logging.getLogger().handlers:
        if isinstance(handler.formatter, TextLines | JsonLines):
            handler.setFormatter(JsonLines() if is_json else TextLines())
            logging.captureWarnings(is_json)
