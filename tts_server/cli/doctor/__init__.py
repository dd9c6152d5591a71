"""The command `tts-server doctor`, which tells whether this machine and these settings work."""

import argparse
import asyncio
import contextlib
import json
import logging
import sys
from logging.handlers import BufferingHandler

from tts_server.cli.doctor.checks import checks_before_loading, load_and_speak
from tts_server.cli.doctor.privacy import Censor
from tts_server.cli.doctor.report import DoctorReport, as_text
from tts_server.config.settings import Settings
from tts_server.engines.orpheus.engine import OrpheusEngine
from tts_server.engines.orpheus.profiles.choice import choose_profile
from tts_server.engines.registry import choose_engine, engine_class
from tts_server.errors import InvalidSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="Print the report as JSON, to attach to a bug.")


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    report = DoctorReport(*choose_engine(settings))
    if issubclass(engine_class(report.engine), OrpheusEngine):
        with contextlib.suppress(InvalidSettings):  # The check of the settings reports it.
            report.profile = choose_profile(settings)
    warnings, logger = BufferingHandler(capacity=sys.maxsize), logging.getLogger("tts_server")
    warnings.setLevel(logging.WARNING)
    logger.addHandler(warnings)
    try:
        report.findings += checks_before_loading(settings, report.engine)
        if report.ok:
            asyncio.run(load_and_speak(settings, report))
    finally:
        logger.removeHandler(warnings)
    report.warnings += dict.fromkeys(record.getMessage() for record in warnings.buffer)
    censor = Censor(settings)
    facts = censor.clean(report.facts() | {"settings": censor.shown_settings})
    print(json.dumps(facts, indent=2, ensure_ascii=False) if arguments.json else as_text(facts))
    return int(not report.ok)
