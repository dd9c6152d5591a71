"""What Ray is asked for. These are slow only because importing Ray is."""

import pytest

from tts_server.cluster import build
from tts_server.errors import InvalidSettings

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::pydantic.warnings.PydanticDeprecatedSince20:ray")]


def deployment(**args):
    return build(args)._bound_deployment


@pytest.mark.parametrize(
    ("args", "cards"),
    [
        ({"engine": "piper"}, 0),
        ({"engine": "vllm"}, 1),
        ({"engine": "vllm", "engine_args": {"tensor_parallel_size": 2}}, 2),
        ({"engine_url": "http://127.0.0.1:8001"}, 0),
        ({"engine_url": "http://127.0.0.1:8001", "codec_device": "cuda"}, 1),
        ({"engine": "speech-api", "codec_device": "cuda"}, 0),
        ({"engine": "speech-api", "codec_device": "cuda", "aligner": "facebook/wav2vec2-base-960h"}, 1),
    ],
)
def test_a_replica_reserves_the_cards_that_it_uses(args, cards, monkeypatch):
    monkeypatch.setattr("tts_server.cluster.application.is_cpu_build", lambda: False)
    assert deployment(**args).ray_actor_options["num_gpus"] == cards


def test_rays_limits_follow_ours(monkeypatch):
    monkeypatch.setenv("TTS_MAX_SOCKETS", "500")
    built = deployment(max_streams=40, max_queue=10, drain_timeout=100)
    assert 550 < built.max_ongoing_requests < 650
    assert built._deployment_config.graceful_shutdown_timeout_s > 100


@pytest.mark.parametrize(
    ("args", "advice"),
    [({"max_stream": 4}, "max_streams"), ({"wyoming_port": 10200}, "Wyoming"), ({"tls_cert": "a.pem"}, "ingress")],
)
def test_wrong_settings_fail_before_any_replica_starts(args, advice):
    with pytest.raises(InvalidSettings, match=advice):
        build(args)


@pytest.mark.parametrize(
    ("variable", "value"), [("TTS_API_KEYS", "sesame"), ("TTS_KEYS", '{"a": {"secret": "sesame"}}')]
)
async def test_keys_stay_out_of_ray_and_a_node_without_them_does_not_serve(monkeypatch, variable, value):
    from tts_server.cluster.replica import SpeechReplica

    monkeypatch.setenv(variable, value)
    arguments = deployment().init_args
    assert "sesame" not in repr(arguments)
    monkeypatch.delenv(variable)
    monkeypatch.delattr(SpeechReplica, "__del__")  # Only Ray awaits it.
    with pytest.raises(InvalidSettings, match="this node has none"):
        await SpeechReplica.__init__(SpeechReplica.__new__(SpeechReplica), *arguments)
