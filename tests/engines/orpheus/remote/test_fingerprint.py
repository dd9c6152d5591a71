"""A remote model is known by what its server says of it."""

import pytest

from tests.engines.orpheus.remote.fake import FakeServer, choice, listing, pages_of


def listed(owner, **facts):
    return {"/v1/models": listing({"id": "speaker", "owned_by": owner, **facts})}


def stored(digest):
    return {"/api/tags": {"models": [{"name": "other", "digest": "0"}, {"name": "speaker", "digest": digest}]}}


ACCOUNTS = [
    ("vllm", lambda it: listed("vllm", root=it)),
    ("vllm", lambda it: listed("vllm", id=it)),
    ("llamacpp", lambda it: listed("llamacpp", meta={"size": len(it)})),
    ("llamacpp", lambda it: {"/props": pages_of("llamacpp")["/props"] | {"model_path": it}}),
    ("sglang", lambda it: {"/server_info": {"max_total_num_tokens": 9, "max_req_input_len": 9, "revision": it}}),
    ("ollama", stored),
]


@pytest.mark.parametrize(("kind", "account"), ACCOUNTS)
async def test_another_model_behind_the_same_address_is_noticed(fake, connect, kind, account):
    fake.pages = pages_of(kind) | account("first")
    remote, _ = await connect()
    first = remote.fingerprint(None)
    fake.pages["/v1/models"]["data"][0] |= {"created": 2, "max_model_len": 999}  # As after a restart.
    assert (await connect(max_streams=1, engine_api_key="secret"))[0].fingerprint(None) == first
    fake.pages |= account("second")
    await remote.start(lambda state: None)
    assert remote.fingerprint(None) != first


@pytest.mark.parametrize(("kind", "is_the_same"), [("vllm", False), ("ollama", True)])
async def test_the_address_counts_unless_there_is_a_digest_and_its_password_never(fake, connect, kind, is_the_same):
    other = FakeServer()
    fake.pages = other.pages = pages_of(kind) | stored("first")
    await other.listen()
    try:
        urls = fake.url, fake.url.replace("//", "//ann:secret@") + "/v1?key=secret", other.url
        plain, with_secrets, moved = [(await connect(engine_url=url))[0].fingerprint(None) for url in urls]
    finally:
        await other.stop()
    assert (plain == with_secrets, plain == moved) == (True, is_the_same)


async def test_an_adapter_is_known_by_where_the_server_has_it_from(fake, connect):
    found = []
    fake.reply = [choice("stop", token_ids=[])]
    for root in ("/srv/first", "/srv/second"):
        adapter = {"id": "ann", "owned_by": "vllm", "root": root, "parent": "base"}
        fake.pages["/v1/models"] = listing({"id": "base", "owned_by": "vllm"}, adapter)
        remote, _ = await connect(adapters={"ann": "./ann"})
        found.append([remote.fingerprint(adapter) for adapter in (None, "./ann")])
    assert [len(set(each)) for each in zip(*found, strict=True)] == [1, 2]
