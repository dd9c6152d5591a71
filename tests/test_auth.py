"""Named keys as settings, and the keyring that holds them."""

import base64
import hashlib
import json
import time
import weakref

import pytest

from tts_server.auth import ANONYMOUS, AccessToken, Caller, Keyring
from tts_server.cli import build_parser
from tts_server.cli.doctor.privacy import Censor
from tts_server.cli.flags import settings_from
from tts_server.config.settings import Settings, load_settings
from tts_server.errors import InvalidSettings, Unauthorized

SECRET = "open-sesame"
IDENTITY = hashlib.sha256(SECRET.encode()).hexdigest()
KEYS = {"acme": {"secret": SECRET, "max_streams": 2, "characters_per_minute": 500}}
ACME = Caller(IDENTITY, "acme", 2, 500)


def keyring(**settings):
    return Keyring(Settings(**settings))


def token_of(secret, lifetime=60, **limits):
    keys = keyring(api_keys=[secret])
    return keys.token_for(keys.authenticate(secret), AccessToken(int(time.time()) + lifetime, **limits))


def test_named_keys_come_from_every_source(tmp_path, monkeypatch):
    config = tmp_path / "tts.toml"
    config.write_text(f'[keys.acme]\nsecret = "{SECRET}"\nmax_streams = 2\ncharacters_per_minute = 500\n')
    flags = build_parser().parse_args(["serve", "--keys", json.dumps(KEYS)])
    loaded = [load_settings(config), load_settings(keys=KEYS), settings_from(flags)]
    monkeypatch.setenv("TTS_KEYS", json.dumps(KEYS))
    loaded.append(load_settings())
    assert [Keyring(settings).authenticate(SECRET) for settings in loaded] == [ACME] * 4


def test_a_key_keeps_its_identity_when_it_gets_a_name():
    assert keyring(api_keys=[SECRET]).authenticate(SECRET) == Caller(IDENTITY, "unnamed")
    both = keyring(api_keys=[SECRET, "other"], keys=KEYS)
    assert both.authenticate(SECRET) == both.owner(IDENTITY) == ACME
    assert both.authenticate("other").name == "unnamed"


@pytest.mark.parametrize("key", [None, "", "acme", IDENTITY, "\ud800"])
def test_named_keys_alone_close_the_server(key):
    with pytest.raises(Unauthorized):
        keyring(keys=KEYS).authenticate(key)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"a": {"secret": SECRET}, "b": {"secret": SECRET}}, "a and b have the same secret"),
        ({"anonymous": {"secret": SECRET}}, "anonymous is reserved"),
        ({"Unnamed": {"secret": SECRET}}, "Unnamed is reserved"),
        ({"a": {"secret": SECRET, "max_stream": 1}}, "a has the unknown field max_stream. Write max_streams"),
        ({"a": {"secret": "x", SECRET: 1}}, "a has an unknown field. A key takes only secret, max_streams"),
        ({"a": {"secret": SECRET, "max_streams": 0}}, "max_streams of a, .* 1"),
        ({"a": {"secret": SECRET, "voices": []}}, "voices of a, .* at least 1"),
        ({"a": {"secret": [SECRET]}}, "secret of a, .* string"),
        ({"a": {"secret": ""}}, "secret of a, .* at least 1"),
        ({"a": {"secret": f"{SECRET}\n"}}, "secret of a, .* no client can send"),
        ({"a": {"secret": "x"}, f"{SECRET}\n": {"secret": "y"}}, "key number 2 is unfit"),
        ({"a" * 65: {"secret": SECRET}}, "key number 1 is unfit"),
        ({SECRET: {"secret": SECRET}}, "name is also a secret"),
        ({SECRET: {"max_streams": 1}}, "key number 1 has no secret"),
        ({"a": SECRET}, "key number 1 has no secret"),
        ([SECRET], "go in api_keys"),
        (SECRET, "not JSON"),
        (f'{{"a": {{"secret": "{SECRET}"}}, "a": {{"secret": "x"}}}}', "stands twice"),
    ],
)
def test_a_doubtful_key_is_refused_and_never_quoted(keys, message):
    with pytest.raises(InvalidSettings, match=message) as error:
        load_settings(keys=keys)
    assert SECRET not in str(error.value)


def test_a_clients_tts_key_is_not_ours_unless_it_is_a_table(monkeypatch):
    monkeypatch.setenv("TTS_KEY", SECRET)
    assert load_settings().key_secrets == ()
    monkeypatch.setenv("TTS_KEY", json.dumps(KEYS))
    with pytest.raises(InvalidSettings, match=r"Did you mean keys\?"):
        load_settings()


def test_a_named_secret_is_never_shown():
    settings = load_settings(keys=KEYS)
    assert SECRET not in repr(settings) + repr(settings.keys)
    assert Censor(settings).shown_settings == {"keys": "***"}
    assert Censor(settings).clean(f"It saw {SECRET}.") == "It saw ***."


def test_someone_who_logged_in_earlier_follows_a_reload():
    keys = keyring(api_keys=[SECRET, "other"])
    kept, removed = keys.authenticate(SECRET), keys.authenticate("other")
    keys.update(Settings(keys=KEYS))
    assert (keys.current(kept), keys.current(ANONYMOUS)) == (ACME, ANONYMOUS)
    with pytest.raises(Unauthorized, match="removed"):
        keys.current(removed)


def test_a_token_works_on_any_keyring_with_its_key_and_on_no_other():
    bearer = keyring(api_keys=["other"], keys=KEYS).authenticate(token_of(SECRET))
    assert bearer == ACME and bearer.token
    with pytest.raises(Unauthorized, match="its key has been removed"):
        keyring(keys={"acme": {"secret": "rotated"}}).authenticate(token_of(SECRET))


def test_a_token_expires():
    with pytest.raises(Unauthorized) as error:
        keyring(keys=KEYS).authenticate(token_of(SECRET, lifetime=0))
    assert error.value.code == "token_expired"


def test_a_counted_token_is_forgotten_once_it_has_expired(monkeypatch):
    keys = keyring(keys=KEYS)
    counted = weakref.ref(keys.authenticate(token_of(SECRET, max_characters=5)).token)
    assert counted()
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 60)
    keys.authenticate(token_of(SECRET, max_characters=5))
    assert counted() is None


def test_a_token_cannot_be_stripped_of_its_limits():
    fields = token_of(SECRET, max_characters=5).split(".")
    with pytest.raises(Unauthorized, match="wrong"):
        keyring(keys=KEYS).authenticate(".".join([*fields[:3], fields[-1]]))


@pytest.mark.parametrize("limits", [{}, {"max_characters": 500, "is_single_use": True}])
def test_a_token_with_any_character_changed_is_wrong(limits):
    keys, token = keyring(keys=KEYS), token_of(SECRET, **limits)
    for index, character in enumerate(token):
        with pytest.raises(Unauthorized) as error:
            keys.authenticate(token[:index] + ("8" if character == "9" else "9") + token[index + 1 :])
        assert error.value.code == "invalid_api_key"


def test_a_token_shows_neither_the_secret_nor_its_digest():
    token = token_of(SECRET)
    assert [part for part in (SECRET, base64.b64encode(SECRET.encode()).decode()[:8]) if part in token] == []
    assert [start for start in range(56) if IDENTITY[start : start + 8] in token] == []
