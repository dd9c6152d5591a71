import argparse

from tts_server.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None: ...


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    raise NotImplementedError
