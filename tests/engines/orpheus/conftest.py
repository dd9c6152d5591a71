import json

import pytest
from tokenizers import Tokenizer

from testbed.miniature import layout


@pytest.fixture(scope="session")
def small_tokenizer(tmp_path_factory):
    """A folder with the miniature's tokenizer, less the unused ids that make it slow to load."""
    spec = json.loads((layout.HERE / "speaker/text_tokenizer.json").read_text())
    control = {"<|begin_of_text|>": layout.BOS, "<|eot_id|>": layout.END_OF_TEXT}
    spec["model"]["vocab"] |= control
    tokenizer = Tokenizer.from_str(json.dumps(spec))
    tokenizer.add_special_tokens(list(control))
    folder = tmp_path_factory.mktemp("tokenizer")
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder
