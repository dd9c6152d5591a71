"""What a model's name, a hub id or a folder, says about it."""

import re
from pathlib import PurePath

from tts_server.engines.hub import local_path
from tts_server.engines.orpheus.profiles.catalog import RELEASES

# What a copy may add to a model's name and still be that model. Anything else marks a fine-tune of it.
_COPY_WORDS = re.compile(
    r"canopylabs|orpheus|research|release|unsloth|gguf|awq|gptq|bnb|mlx|dynamic"
    r"|\dbit|(bf|fp|f|int)\d+|w\da\d+|i?q\d(_[a-z0-9]+)*|[-_.]"
)
_HUB_CACHE_FOLDER = re.compile(r"models--.+?--([^/\\]+)[/\\]snapshots[/\\]")
_HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+")


def base_name(model: str) -> str:
    cached = _HUB_CACHE_FOLDER.search(model)
    return (cached[1] if cached else PurePath(model).name).lower()


def release_in(name: str) -> str:
    """The published Orpheus that a base name mentions. Empty if it mentions none."""
    return next((release for release in RELEASES if release in name), "")


def own_part(name: str) -> str:
    """What is left of a base name without the release in it and the words of a copy."""
    return _COPY_WORDS.sub("", name.replace(release_in(name), ""))


def are_different_models(first: str, second: str) -> bool:
    """False also where the names cannot tell, since a folder may be called anything."""
    identities = _identity(first), _identity(second)
    return None not in identities and identities[0] != identities[1]


def _identity(model: str) -> object:
    name = base_name(model)
    release, rest = RELEASES.get(release_in(name)), own_part(name)
    is_on_hub = _HUB_CACHE_FOLDER.search(model) or (_HUB_ID.fullmatch(model) and not local_path(model).exists())
    return (release, rest) if (release and not rest) or (is_on_hub and rest) else None
