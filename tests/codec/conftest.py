import pytest
import torch

from testbed.miniature.layout import HERE
from testbed.snac_reference import NARROW, write_full_size_codec
from tts_server.codec import Codec


@pytest.fixture(scope="session")
def trained():
    """The miniature's codec: other widths than the published one, stored in half precision."""
    return HERE / "codec"


@pytest.fixture(scope="session")
def narrow(tmp_path_factory):
    """Quick like the miniature, but loud on any codes, and with noise that is heard."""
    return write_full_size_codec(tmp_path_factory.mktemp("narrow"), **NARROW)


@pytest.fixture(scope="session")
def full_size(tmp_path_factory):
    return write_full_size_codec(tmp_path_factory.mktemp("full_size"))


@pytest.fixture(scope="module")
def codec(narrow):
    codec = Codec.load(narrow, device="cpu", precision="float32", max_streams=4)
    yield codec
    codec.close()


@pytest.fixture(autouse=True)
def _torch_threads(request):
    """Small work is quicker on one thread. A stepper made on the test's own thread also changes its count."""
    threads = torch.get_num_threads()
    if not request.node.get_closest_marker("slow"):
        torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
