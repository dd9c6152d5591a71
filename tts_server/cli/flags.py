"""Flags made from the settings and options models, so that neither list is written twice."""

import argparse
from collections.abc import Collection, Iterable
from pathlib import Path

from pydantic import BaseModel

from tts_server.config.settings import Settings, load_settings
from tts_server.speech.options import Options, parse

# These are also settings, and one flag serves both.
OPTION_FLAGS = [name for name in Options.model_fields if name not in ("voice", "language", "pronunciations")]
# Each title goes with the first of its settings, and holds for those after it.
SETTING_GROUPS = {
    "engine": "the engine and the model",
    "voice": "voices and wording",
    "max_model_len": "the card, the codec and the aligner",
    "max_streams": "limits",
    "host": "addresses and keys",
    "data_dir": "jobs and the log",
}
SETTINGS_NOTE = "Each flag from 'the engine and the model' on is a setting: also a key in --config and a TTS_ variable."


def add_settings(parser: argparse.ArgumentParser, first: Collection[str]) -> None:
    """The help shows `first` at its top, among the command's own flags. `config` may be one of them."""
    parser.epilog = SETTINGS_NOTE
    groups = {name: parser.add_argument_group(title) for name, title in SETTING_GROUPS.items()}
    group = groups["engine"]
    holder = parser if "config" in first else group
    holder.add_argument("--config", type=Path, metavar="FILE", help="A TOML file of settings.")
    for name in Settings.model_fields:
        group = groups.get(name, group)
        _add_field(parser if name in first else group, Settings, name, "setting_")


def add_options(
    parser: argparse.ArgumentParser, names: Iterable[str] = OPTION_FLAGS, first: Collection[str] = ()
) -> None:
    group = parser.add_argument_group("the speech")
    for name in names:
        _add_field(parser if name in first else group, Options, name, "option_")


def settings_from(arguments: argparse.Namespace) -> Settings:
    return load_settings(getattr(arguments, "config", None), **_given(arguments, "setting_"))


def options_from(arguments: argparse.Namespace) -> Options:
    options = parse(Options, _given(arguments, "option_"), from_strings=True)
    return options.model_copy(update={"language": getattr(arguments, "setting_language", None)})


def _add_field(holder: argparse._ActionsContainer, model: type[BaseModel], name: str, prefix: str) -> None:
    field = model.model_fields[name]
    flag = "--" + name.replace("_", "-")
    meaning = field.description or ""
    if isinstance(field.default, str | int | float) and not meaning.startswith("Unset"):
        meaning += f" Default: {str(field.default).lower()}."
    if field.annotation is bool:
        holder.add_argument(flag, dest=prefix + name, help=meaning, action=argparse.BooleanOptionalAction)
    else:
        holder.add_argument(flag, dest=prefix + name, help=meaning, metavar=name.rpartition("_")[2].upper())


def _given(arguments: argparse.Namespace, prefix: str) -> dict[str, object]:
    given = vars(arguments).items()
    return {name.removeprefix(prefix): value for name, value in given if name.startswith(prefix) and value is not None}
