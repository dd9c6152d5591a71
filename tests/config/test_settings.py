import pytest

from tts_server.config.settings import load_settings
from tts_server.errors import InvalidSettings


@pytest.fixture
def config(tmp_path):
    def write(text):
        (tmp_path / "tts.toml").write_text(text, encoding="utf-8")
        return tmp_path / "tts.toml"

    return write


def test_flags_beat_variables_which_beat_the_file(config, monkeypatch):
    monkeypatch.setenv("TTS_PORT", "2")
    monkeypatch.setenv("TTS_MAX_QUEUE", "2")
    settings = load_settings(config("\ufeffport = 1\nmax_queue = 1\nmax_streams = 1"), port="3", max_streams=None)
    assert (settings.port, settings.max_queue, settings.max_streams, settings.max_model_len) == (3, 2, 1, 2560)


def test_lists_and_tables_can_be_variables(monkeypatch):
    monkeypatch.setenv("TTS_API_KEYS", "one, two")
    monkeypatch.setenv("TTS_VOICES", '["a", "b"]')
    monkeypatch.setenv("TTS_ENGINE_ARGS", '{"enforce_eager": true}')
    settings = load_settings()
    assert (settings.api_keys, settings.voices) == (("one", "two"), ("a", "b"))
    assert settings.engine_args == {"enforce_eager": True}


def test_the_variables_of_kubernetes_and_of_other_programs_are_ignored(monkeypatch):
    for name, value in {
        "TTS_PORT": "tcp://10.0.0.1:8000",
        "TTS_PORT_8000_TCP_PORT": "8000",
        "TTS_SERVICE_HOST": "10.0.0.1",
        "TTS_SERVER_PORT": "tcp://10.0.0.1:8000",
        "TTS_HOME": "/data",
    }.items():
        monkeypatch.setenv(name, value)
    assert load_settings().port == 8000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_stream = 4", r"Unknown setting max_stream in .*tts\.toml\. Did you mean max_streams\?"),
        ("enforce_eager = true", "engine_args"),
        ("port = 70000", "port in .* is wrong: .*65535"),
        ('engine_url = "localhost:8001"', "http://"),
        ('data_dir = "~no-such-user/jobs"', "data_dir in .* no home folder for ~no-such-user"),
        ("port = ", "not valid UTF-8 TOML"),
        ("```toml\nport = 1\n```", "line 1 is a Markdown fence"),
    ],
)
def test_a_mistake_is_named_with_its_place(config, text, message):
    with pytest.raises(InvalidSettings, match=message):
        load_settings(config(text))


def test_a_mistyped_variable_is_no_silent_open_server(monkeypatch):
    monkeypatch.setenv("TTS_API_KEY", "secret")
    with pytest.raises(InvalidSettings, match=r"^Unknown setting TTS_API_KEY\. Did you mean api_keys\?$"):
        load_settings()


def test_keys_are_never_shown():
    assert "secret" not in repr(load_settings(api_keys="secret", engine_api_key="secret"))
    with pytest.raises(InvalidSettings) as error:
        load_settings(api_keys=["secret", 5])
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    ("name", "given", "meant"),
    [
        ("engine", "Piper", "piper"),
        ("aligner", " Off", "off"),
        ("aligner", False, "off"),
        ("aligner", "Some/Model ", "Some/Model"),
        ("engine", " vLLM\u00a0", "vllm"),
        ("dtype", "BFloat16", "bfloat16"),
        ("codec_precision", "Float32 ", "float32"),
        ("codec_device", "CUDA:1", "cuda:1"),
        ("codec_compile", " True ", True),
        ("quantization", "FP8", "fp8"),
        ("log_format", "JSON\n", "json"),
        ("log_format", "\uff4a\uff53\uff4f\uff4e", "json"),
        ("model", "Some/Model\u00a0", "Some/Model"),
    ],
)
def test_a_choice_is_taken_in_any_case_and_with_stray_spaces(name, given, meant):
    assert getattr(load_settings(**{name: given}), name) == meant


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("port =\u00a01", r"column 7 has U\+00A0 \(no-break space\)\. Type an ordinary space"),
        ("port\u3000= 1", r"column 5 has U\+3000 \(ideographic space\)\. Type an ordinary space"),
        ("port = 1\u202f", r"column 9 has U\+202F \(narrow no-break space\)"),
        ("\u200bport = 1", r"column 1 has U\+200B \(zero width space\)\. It is invisible"),
        ("voice = \u201ctara\u201d", r"column 9 has U\+201C \(left double quotation mark\)\. Type straight quotes"),
        ('voice = "tara\u201d', r"column 14 has U\+201D"),
        ("port \uff1d 1", r"column 6 has U\+FF1D \(fullwidth equals sign\)\. Type = in"),
        ("port = \u20131", r"column 8 has U\+2013 \(en dash\)\. Type - in"),
    ],
)
@pytest.mark.parametrize("ending", ["", "\r\n"])
def test_a_character_that_looks_like_another_is_named(config, line, message, ending):
    with pytest.raises(InvalidSettings, match=f"line 2, {message}"):
        load_settings(config(f"# A comment may have \u201cany\u00a0character\u201d.\n{line}{ending}"))


def test_another_encoding_is_named(tmp_path):
    (tmp_path / "tts.toml").write_text('port = 1\nvoice = "Zo\u00eb"', encoding="cp1252")
    with pytest.raises(InvalidSettings, match=r"line 2 is in another encoding\. Save the file as UTF-8"):
        load_settings(tmp_path / "tts.toml")


@pytest.mark.parametrize("secret", ["REPLACE-WITH-A-RANDOM-SECRET", "replace_with_a_random_secret"])
def test_the_placeholder_of_the_docs_is_no_secret(secret):
    for values in ({"keys": {"acme": {"secret": secret}}}, {"api_keys": f"good,{secret}"}, {"metrics_key": secret}):
        with pytest.raises(InvalidSettings, match=r"placeholder.*openssl rand"):
            load_settings(**values)
