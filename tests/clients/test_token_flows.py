"""The vendors' token routes, with their own SDKs and over the server's own TLS."""

import pytest

from testbed.server import running_server
from testbed.tone import tone_pcm
from tests.clients.conftest import KEY, ClientFailed, program
from tests.support.certificates import make_certificate

pytestmark = [pytest.mark.slow, pytest.mark.clients]

HELLO = "Hi there."


def test_each_sdk_fetches_a_token_and_speaks_with_it(tmp_path):
    files = make_certificate(tmp_path)
    with running_server(tone={}, api_keys=[KEY], **files) as server, program("token_flows") as flows:
        with pytest.raises(ClientFailed, match="CERTIFICATE_VERIFY_FAILED"):
            flows("deepgram", server.url, KEY, HELLO)
        flows("trust", files["tls_cert"])
        for sdk in ("cartesia", "deepgram", "elevenlabs", "openai"):
            assert flows(sdk, server.url, KEY, HELLO) == tone_pcm(HELLO), sdk
            with pytest.raises(ClientFailed, match="401"):
                flows(sdk, server.url, "wrong", HELLO)
