import asyncio
from functools import partial

from testbed.tone import ToneEngine
from tests.support.service import running_service, until
from tts_server.cluster.config_watch import ConfigWatch
from tts_server.config.settings import load_settings


async def test_a_change_while_loading_is_taken_and_a_lost_file_is_logged_once(tmp_path, caplog):
    config = tmp_path / "tts.toml"
    config.write_text("")
    load = partial(load_settings, config)
    watch = ConfigWatch(str(config), load, period=0.005)
    async with running_service(ToneEngine(), calibrate=False) as service:
        config.write_text('max_lead = 7\n[keys.acme]\nsecret = "sesame"')
        watching = asyncio.create_task(watch.run(service))
        await until(lambda: not service.keys.is_open)
        config.unlink()
        await until(lambda: "Cannot read" in caplog.text)
        await asyncio.sleep(0.1)
        watching.cancel()
    assert caplog.text.count("Kept the old keys") == 1
    assert (service.keys.authenticate("sesame").name, service.settings.max_lead) == ("acme", 7)
