import pytest

from tts_server.config.settings import Settings
from tts_server.engines.http.address import Address
from tts_server.errors import InvalidSettings


@pytest.mark.parametrize("root", ["http://127.0.0.1:8001", "https://[::1]/speech", "http://v1"])
@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/", "/v1/completions", "/completion"])
def test_the_api_path_is_optional(root, ending):
    assert Address.of(Settings(engine_url=root + ending)).url("/props") == root + "/props"


def test_secrets_are_sent_but_not_shown():
    address = Address.of(Settings(engine_url="http://ann:p%40ss@127.0.0.1:1/v1?token=secret"))
    assert address.headers == {"Authorization": "Basic YW5uOnBAc3M="}
    assert address.url("/props") == "http://127.0.0.1:1/props?token=secret"
    assert repr(address) == "Address(root='http://127.0.0.1:1')"


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"engine_url": "http://:8001"},
        {"engine_url": "http://127.0.0.1:99999"},
        {"engine_url": "http://[::1"},
        {"engine_url": "http://ann:secret/x@127.0.0.1"},
        {"engine_url": "http://ann:12/secret@127.0.0.1"},
        {"engine_url": "http://ann:secret@127.0.0.1", "engine_api_key": "secret"},
        {"engine_url": "http://127.0.0.1", "engine_api_key": "secret\nmore"},
    ],
)
def test_a_wrong_setting_is_named_without_its_secret(settings):
    with pytest.raises(InvalidSettings, match=r"engine_url|engine_api_key") as caught:
        Address.of(Settings(**settings))
    assert "secret" not in str(caught.value)
