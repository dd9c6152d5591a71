"""Flags made from the settings and options models, so that neither list is written twice."""

import argparse
from collections.abc import Collection, Iterable
from pathlib import Path

from pydantic import BaseModel

from tts_server.config.settings import Settings, load_settings
from tts_server.engines.registry import ENGINES
from tts_server.speech.options import Options, parse

# The first four are also settings, and one flag serves both. The last is for streamed text, which no command takes.
_OPTIONS_WITHOUT_FLAGS = ("voice", "language", "markup", "pronunciations", "max_buffer_ms")
OPTION_FLAGS = [name for name in Options.model_fields if name not in _OPTIONS_WITHOUT_FLAGS]
# Each title goes with the first of its settings, and holds for those after it.
_GROUP_TITLES = {
    "engine": "the engine and the model",
    "aliases": "voices and wording",
    "max_model_len": "the card, the codec and the aligner",
    "max_streams": "limits",
    "host": "addresses and keys",
    "data_dir": "jobs and the log",
}


def add_settings(
    parser: argparse.ArgumentParser, names: Collection[str], first: Collection[str], *, lists_all: bool
) -> None:
    """Add --config, and a flag for each of `names`.

    The help shows `first` among the command's own flags. It explains the rest in groups, or else only names them.
    """
    holder = parser if lists_all else parser.add_argument_group("settings")
    holder.add_argument("--config", type=Path, metavar="FILE", help="A TOML file of settings.")
    for name in Settings.model_fields:
        if name in _GROUP_TITLES:
            group = parser.add_argument_group(_GROUP_TITLES[name])
        if name in names:
            flag = _add_field(parser if name in first else group, Settings, name, "setting_")
            if not lists_all and name not in first:
                flag.help = argparse.SUPPRESS
    parser.epilog = "A setting can be a flag, a key in --config or a TTS_ variable."
    if not lists_all and (others := ", ".join(name for name in names if name not in first)):
        parser.epilog += f" These settings also apply, and 'tts-server serve --help' explains them: {others}."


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


def _add_field(holder: argparse._ActionsContainer, model: type[BaseModel], name: str, prefix: str) -> argparse.Action:
    field = model.model_fields[name]
    flag = "--" + name.replace("_", "-")
    meaning = f"What speaks: {', '.join(['auto', *ENGINES])}." if name == "engine" else field.description or ""
    if isinstance(field.default, str | int | float):
        meaning += f" Default: {str(field.default).lower()}."
    if field.annotation in (bool, bool | None):
        return holder.add_argument(flag, dest=prefix + name, help=meaning, action=argparse.BooleanOptionalAction)
    return holder.add_argument(flag, dest=prefix + name, help=meaning, metavar=name.rpartition("_")[2].upper())


def _given(arguments: argparse.Namespace, prefix: str) -> dict[str, object]:
    given = vars(arguments).items()
    return {name.removeprefix(prefix): value for name, value in given if name.startswith(prefix) and value is not None}
