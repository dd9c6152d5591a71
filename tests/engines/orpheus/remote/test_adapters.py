"""Adapters and profiles on a remote server."""

from dataclasses import replace

import pytest

from tests.engines.orpheus.remote.fake import IDS, REQUEST, choice, ids_from, listing, pages_of
from tts_server.engines.orpheus.profiles.catalog import INDIC_SPEAK, MAYA1
from tts_server.errors import InvalidSettings

SLOTS = 'vllm:lora_requests_info{{max_lora="{}",running_lora_adapters="",waiting_lora_adapters=""}} 1.7e+09\n'
TWO = {"ada": "./somewhere", "bob": "/srv/b"}


@pytest.fixture
def with_adapters(fake):
    served = {"Ada": "/srv/a", "orpheus-b": "/srv/b", "c": "/srv/c"}
    adapters = [{"id": name, "owned_by": "vllm", "root": root, "parent": "base"} for name, root in served.items()]
    fake.pages["/v1/models"] = listing({"id": "base", "owned_by": "vllm", "parent": None}, *adapters)
    fake.pages["/metrics"] = SLOTS.format(3)
    fake.reply = [choice("stop", token_ids=IDS)]
    return fake


async def test_an_adapter_is_found_by_its_voice_its_path_or_its_name(with_adapters, connect, caplog):
    remote, _ = await connect(adapters=TWO | {"cy": "c"})
    with_adapters.bodies.clear()
    for source in (None, "./somewhere", "/srv/b", "c"):
        await ids_from(remote, replace(REQUEST, adapter=source))
    assert [body["model"] for body in with_adapters.bodies] == ["base", "Ada", "orpheus-b", "c"]
    assert "--max-loras" not in caplog.text


async def test_model_may_name_one_of_the_server_s_adapters(with_adapters, connect):
    remote, _ = await connect(model="ada")
    await ids_from(remote)
    assert with_adapters.bodies[-1]["model"] == "Ada"


async def test_a_missing_adapter_is_refused_with_the_flags_that_would_serve_it(with_adapters, connect):
    with pytest.raises(
        InvalidSettings, match=r"no adapter for dan\..*--max-loras 2 --lora-modules bob=/srv/b dan=\./d"
    ):
        await connect(adapters={"bob": "/srv/b", "dan": "./d"})


async def test_one_that_fails_its_trial_is_refused(with_adapters, connect):
    with_adapters.reply = 400
    with pytest.raises(InvalidSettings, match="cannot run the adapter Ada"):
        await connect(adapters=TWO)


async def test_too_few_slots_are_refused_and_unknown_ones_are_a_warning(with_adapters, connect, caplog):
    with_adapters.pages["/metrics"] = SLOTS.format(1)
    with pytest.raises(InvalidSettings, match="--max-loras 2"):
        await connect(adapters=TWO)
    with_adapters.pages["/metrics"] = 403
    await connect(adapters=TWO)
    assert "does not tell its --max-loras" in caplog.text


@pytest.mark.parametrize("kind", ["llamacpp", "sglang", "ollama"])
async def test_other_servers_are_refused(fake, connect, kind):
    fake.pages = pages_of(kind)
    with pytest.raises(InvalidSettings, match="adapters needs vllm serve"):
        await connect(adapters=TWO)


async def test_the_profile_s_name_picks_among_several_models(fake, connect):
    fake.pages["/v1/models"] = listing(*({"id": name, "owned_by": "vllm"} for name in ("orpheus", "Maya1-fp8")))
    fake.reply = [choice("stop", token_ids=IDS)]
    remote, _ = await connect(MAYA1)
    await ids_from(remote)
    assert fake.bodies[0]["model"] == "Maya1-fp8"


async def test_a_model_with_other_token_names_stops_by_its_own_and_needs_a_server_with_ids(fake, connect):
    fake.pages, fake.reply = pages_of("llamacpp"), [{"stop": True, "stop_type": "word"}]
    remote, _ = await connect(INDIC_SPEAK)
    await ids_from(remote)
    assert fake.bodies[-1]["stop"] == ["<|end_of_speech|>"]
    fake.pages = pages_of("ollama")
    with pytest.raises(InvalidSettings, match="answers in text"):
        await connect(INDIC_SPEAK)
