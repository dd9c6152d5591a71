import json

import pytest
from tokenizers import Tokenizer

from testbed.miniature import layout


@pytest.fixture(scope="session")
def small_tokenizer(tmp_path_factory):
    """A folder with the miniature's tokenizer, less the unused ids that make it slow to load."""
    spec = json.loads((layout.HERE / "speaker/text_tokenizer.json").read_text())
    spec["model"]["vocab"]["<|begin_of_text|>"] = layout.BOS
    tokenizer = Tokenizer.from_str(json.dumps(spec))
    tokenizer.add_special_tokens(["<|begin_of_text|>"])
    folder = tmp_path_factory.mktemp("tokenizer")
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder
