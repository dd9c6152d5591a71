"""A model's files, from a folder or from the Hugging Face hub, with errors that name the fix."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tts_server.errors import ModelUnavailable


def fetch_file(source: str, filename: str) -> Path:
    """One file of `source`, a folder or a hub id. Blocks while it downloads."""
    if folder := as_folder(source):
        if not (folder / filename).is_file():
            raise ModelUnavailable(f"The folder {folder} has no {filename}. Name the folder that holds the model.")
        return folder / filename
    from huggingface_hub import hf_hub_download

    with _explained(source, filename):
        return Path(hf_hub_download(source, filename))


def fetch_folder(source: str, patterns: list[str]) -> Path:
    """The folder of `source`, with the files that match `patterns`. Blocks while it downloads."""
    if folder := as_folder(source):
        return folder
    from huggingface_hub import snapshot_download

    with _explained(source, "model files"):
        return Path(snapshot_download(source, allow_patterns=patterns))


def pending_bytes(source: str, patterns: list[str]) -> dict[str, int]:
    """For each file that `fetch_folder` would want from the hub, the bytes that the cache lacks. Empty if unknown."""
    if as_folder(source):
        return {}
    from huggingface_hub import snapshot_download
    from tqdm.asyncio import tqdm_asyncio

    class NoProgressBar(tqdm_asyncio):  # type: ignore[type-arg]
        def __init__(self, *arguments: Any, **options: Any) -> None:
            options["disable"] = True
            super().__init__(*arguments, **options)

    try:
        files = snapshot_download(source, allow_patterns=patterns, dry_run=True, tqdm_class=NoProgressBar)
    except Exception:  # Offline or refused. The download itself then takes what the cache has, or says why not.
        return {}
    return {file.filename: (file.file_size or 0) * file.will_download for file in files}


def cached_commit(source: str, revision: str | None) -> str | None:
    """The commit that a hub id's `revision` stood for when it was last downloaded."""
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # It is no hub id.
        if isinstance(config := try_to_load_from_cache(source, "config.json", revision=revision), str):
            return Path(config).parent.name
    return None


def cache_folder() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE)


def local_path(source: str) -> Path:
    """`source` as a path that the system can look up, whether or not anything is there."""
    try:
        path = Path(source).expanduser()
        with suppress(FileNotFoundError, NotADirectoryError):
            path.stat()
    except (OSError, RuntimeError, ValueError) as error:
        cause = str(getattr(error, "strerror", None) or error).removesuffix(".")
        raise ModelUnavailable(f"Cannot look for a model at {source!r}: {cause}. Check the name.") from None
    return path


def as_folder(source: str) -> Path | None:
    """None for a hub id."""
    path = local_path(source)
    if path.is_dir():
        return path
    if path.is_absolute() or path.exists() or source.startswith(".") or source.count("/") > 1:
        raise ModelUnavailable(f"There is no model folder at {source}. Name a folder, or a hub id such as owner/name.")
    return None


@contextmanager
def _explained(source: str, wanted: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except errors.GatedRepoError as error:
        raise ModelUnavailable(
            f"The model {source} is gated. Accept its terms at https://huggingface.co/{source}, "
            "then set HF_TOKEN or run 'hf auth login'."
        ) from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise ModelUnavailable(
            f"{source} is neither a folder nor a model on the hub. Check the name, or set HF_TOKEN if it is private."
        ) from error
    except errors.RemoteEntryNotFoundError as error:
        raise ModelUnavailable(f"The model {source} has no {wanted}. Check the name.") from error
    except Exception as error:  # The hub's HTTP client has errors of its own, which share no base with these.
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ModelUnavailable(
            f"Cannot download {wanted} of {source}: {cause} "
            "Check the name, the network and HF_TOKEN, or name a folder that holds the model."
        ) from error
