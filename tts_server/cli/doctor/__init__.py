"""`tts-server doctor`: whether this machine and these settings work."""

import argparse
import asyncio
import json
import logging

from tts_server.cli.doctor.checks import checks_before_loading
from tts_server.cli.doctor.privacy import Censor
from tts_server.cli.doctor.report import Report, as_text
from tts_server.cli.doctor.speaking import load_and_speak
from tts_server.cli.running import TERMINATED
from tts_server.engines.factory import choose_engine
from tts_server.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="Print the report as JSON, to attach to a bug.")


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    report = Report(*choose_engine(settings))
    warnings, logger = _Warnings(report.warnings), logging.getLogger("tts_server")
    logger.addHandler(warnings)
    try:
        report.findings += checks_before_loading(settings, report.engine)
        if report.ok:
            asyncio.run(load_and_speak(settings, report))
    except asyncio.CancelledError:
        return TERMINATED
    finally:
        logger.removeHandler(warnings)
    censor = Censor(settings)
    facts = censor.clean(report.facts() | {"settings": censor.shown_settings})
    print(json.dumps(facts, indent=2, ensure_ascii=False) if arguments.json else as_text(facts))
    return int(not report.ok)


class _Warnings(logging.Handler):
    """Keeps the service's warnings for the report."""

    def __init__(self, messages: list[str]) -> None:
        super().__init__(logging.WARNING)
        self._messages = messages

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._messages:
            self._messages.append(message)
