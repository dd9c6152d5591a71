import asyncio
from functools import partial

from tests.support.service import until
from tts_server.auth import Keyring
from tts_server.cluster.key_watch import KeyWatch
from tts_server.config.settings import load_settings


async def test_a_change_while_loading_is_taken_and_a_lost_file_is_logged_once(tmp_path, caplog):
    config = tmp_path / "tts.toml"
    config.write_text("")
    load = partial(load_settings, config)
    watch, keys = KeyWatch(str(config), load, period=0.005), Keyring(load())
    config.write_text('[keys.acme]\nsecret = "sesame"')
    watching = asyncio.create_task(watch.run(keys))
    await until(lambda: not keys.is_open)
    config.unlink()
    await until(lambda: "Cannot read" in caplog.text)
    await asyncio.sleep(0.1)
    watching.cancel()
    assert caplog.text.count("Kept the old keys") == 1
    assert keys.authenticate("sesame").name == "acme"
