import gc
import logging
import os
from unittest import mock

import pytest
from hypothesis import settings

from testbed.server import ROOT, free_port, running_server
from testbed.tone import ToneEngine

NEEDS = {"model", "clients", "browser", "install", "cluster"}
VLLM_SITE = ROOT / "tests/support/vllm_site"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--real-weights",
        action="store_true",
        help="run tests/end_to_end on the real Orpheus and SNAC, or on the ones that TTS_MODEL and TTS_CODEC name",
    )


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keeps all that is imported here from the garbage collector, whose passes over it would pause the tests."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_collection_modifyitems(items):
    """Files that start vLLM go first, and then those that run another model.

    They are the longest and the busiest, so the workers end together, and tests that watch a clock have quiet cores.
    """
    for item in items:
        marks = {mark.name for mark in item.iter_markers()}
        if marks & NEEDS and "slow" not in marks:
            raise pytest.UsageError(f"{item.nodeid} needs {marks & NEEDS}, so mark it slow too.")
    with_vllm = {item.path for item in items if "real_vllm" in item.fixturenames}
    with_model = {item.path for item in items if item.get_closest_marker("model")}
    items.sort(key=lambda item: (item.path not in with_vllm, item.path not in with_model))


def pytest_runtest_setup(item):
    """`scripts/test card` does not load this file, so there these tests fail if the card is not found."""
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session", autouse=True)
def _no_settings_from_the_shell(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data_home")))  # The default data_dir lies there.
        for name in [name for name in os.environ if name.startswith("TTS_")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session", autouse=True)
def _commands_leave_logging_to_pytest():
    with mock.patch("tts_server.cli.configure_logging"):
        yield


@pytest.fixture(autouse=True)
def _log_only_warnings():
    """A replica that an earlier test made has turned the level up, and many tests expect no other records."""
    logging.getLogger("tts_server").setLevel(logging.NOTSET)


@pytest.fixture
def use_engine(monkeypatch):
    """Takes what is to make the engine of each command and synthesizer in this process."""
    return lambda make: monkeypatch.setattr("tts_server.speech.service.create_engine", lambda _: make())


@pytest.fixture
def tones(use_engine):
    use_engine(ToneEngine)


@pytest.fixture(scope="session")
def miniature(tmp_path_factory):
    """A folder with the miniature as two ordinary model folders, `orpheus` and `snac`."""
    from testbed.miniature.expand import expand

    folder = tmp_path_factory.mktemp("miniature")
    expand(folder)
    return folder


@pytest.fixture(scope="module")
def real_vllm():
    """For each test that starts vLLM: it puts tests/support/vllm_site on the path of every new process."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(VLLM_SITE)
        patch.setenv("PYTHONPATH", str(VLLM_SITE), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session")
def tone_server():
    """The default settings on an instant tone engine. Tests must leave it healthy."""
    with running_server(tone={}) as server:
        yield server


@pytest.fixture(scope="session")
def piper_server():
    """A real voice that always has a seed, with Wyoming on. Tests must leave it healthy."""
    port = free_port()
    with running_server(module="tests.support.seeded_piper", engine="piper", wyoming_port=port) as server:
        server.wyoming_port = port
        yield server
