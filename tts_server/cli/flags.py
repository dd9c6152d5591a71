"""Flags made from the settings and options models, so that neither list is written twice."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

from tts_server.settings import Settings, load_settings
from tts_server.speech.options import Options, parse

# These are also settings, and one flag serves both.
OPTION_FLAGS = [name for name in Options.model_fields if name not in ("voice", "language", "pronunciations")]


def add_settings(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("settings", "Each is also a key in the config file and a TTS_ variable.")
    group.add_argument("--config", type=Path, metavar="FILE", help="A TOML file of settings.")
    _add_fields(group, Settings, Settings.model_fields, "setting_")


def add_options(parser: argparse.ArgumentParser, names: Iterable[str] = OPTION_FLAGS) -> None:
    _add_fields(parser.add_argument_group("options"), Options, names, "option_")


def settings_from(arguments: argparse.Namespace) -> Settings:
    return load_settings(getattr(arguments, "config", None), **_given(arguments, "setting_"))


def options_from(arguments: argparse.Namespace) -> Options:
    options = parse(Options, _given(arguments, "option_"), from_strings=True)
    return options.model_copy(update={"language": getattr(arguments, "setting_language", None)})


def _add_fields(group: argparse._ArgumentGroup, model: type[BaseModel], names: Iterable[str], prefix: str) -> None:
    for name in names:
        field = model.model_fields[name]
        flag = "--" + name.replace("_", "-")
        meaning = field.description or ""
        if isinstance(field.default, str | int | float) and not meaning.startswith("Unset"):
            meaning += f" Default: {str(field.default).lower()}."
        if field.annotation is bool:
            group.add_argument(flag, dest=prefix + name, help=meaning, action=argparse.BooleanOptionalAction)
        else:
            group.add_argument(flag, dest=prefix + name, help=meaning, metavar=name.rpartition("_")[2].upper())


def _given(arguments: argparse.Namespace, prefix: str) -> dict[str, object]:
    given = vars(arguments).items()
    return {name.removeprefix(prefix): value for name, value in given if name.startswith(prefix) and value is not None}
