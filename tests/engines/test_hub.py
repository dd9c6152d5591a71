import pytest

from tests.engines.fake_hub import REFUSALS, fake_hub
from tts_server.engines.hub import fetch_file, fetch_folder
from tts_server.errors import ModelUnavailable

FETCH_EACH = f"""
import json
from tts_server import TTSError
from tts_server.engines.hub import fetch_file
messages = []
for name in {[*REFUSALS]}:
    try:
        fetch_file("owner/" + name, "config.json")
    except TTSError as error:
        messages.append(str(error))
print(json.dumps(messages))
"""


@pytest.mark.slow
def test_each_refusal_of_the_hub_names_its_fix(tmp_path):
    with fake_hub(tmp_path) as hub:
        gated, missing, empty, forbidden = hub.run(FETCH_EACH)
    assert "is gated. Accept its terms" in gated
    assert "neither a folder nor a model" in missing
    assert "has no config.json" in empty
    assert "Cannot download config.json of owner/forbidden" in forbidden


def test_a_folder_is_used_as_it_is(tmp_path):
    assert fetch_folder(str(tmp_path), ["*"]) == tmp_path
    with pytest.raises(ModelUnavailable, match=r"has no config\.json"):
        fetch_file(str(tmp_path), "config.json")
    with pytest.raises(ModelUnavailable, match="no model folder"):
        fetch_folder(str(tmp_path / "missing"), ["*"])
