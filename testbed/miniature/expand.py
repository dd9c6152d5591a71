"""Write the miniature as two ordinary model folders, OUT/orpheus and OUT/snac."""

import json
import shutil
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from tokenizers import AddedToken, Tokenizer, processors

from testbed.miniature import layout as ids

NAMED = {ids.BOS: "<|begin_of_text|>", ids.END_OF_TEXT: "<|eot_id|>"}


def write_tokenizer(folder: Path) -> None:
    spec = json.loads((ids.HERE / "speaker/text_tokenizer.json").read_text())
    vocab = spec["model"]["vocab"]
    vocab.update({f"<unused_{i}>": i for i in range(len(vocab), ids.BOS)})
    tokenizer = Tokenizer.from_str(json.dumps(spec))
    tokenizer.add_special_tokens([NAMED.get(i, f"<|reserved_{i}|>") for i in range(ids.BOS, ids.FIRST_CUSTOM)])
    tokenizer.add_tokens([AddedToken(f"<custom_token_{n}>", normalized=False) for n in range(28_683)])
    bos = NAMED[ids.BOS]
    tokenizer.post_processor = processors.TemplateProcessing(single=f"{bos} $A", special_tokens=[(bos, ids.BOS)])
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": bos, "eos_token": NAMED[ids.END_OF_TEXT]}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))


def write_speaker(folder: Path) -> None:
    weights = load_file(ids.HERE / "speaker/compact.safetensors")
    compact = weights["model.embed_tokens.weight"]
    table = torch.zeros(ids.VOCAB_SIZE, compact.shape[1], dtype=compact.dtype)
    table[weights.pop("used_ids")] = compact
    save_file({**weights, "model.embed_tokens.weight": table}, folder / "model.safetensors", {"format": "pt"})
    config = json.loads((ids.HERE / "speaker/config.json").read_text())
    config.update(architectures=["LlamaForCausalLM"], model_type="llama", torch_dtype="bfloat16")
    config.update(vocab_size=ids.VOCAB_SIZE, bos_token_id=ids.BOS, eos_token_id=ids.END_OF_TEXT)
    (folder / "config.json").write_text(json.dumps(config, indent=1))


def expand(out: Path) -> None:
    (out / "orpheus").mkdir(parents=True, exist_ok=True)
    write_tokenizer(out / "orpheus")
    write_speaker(out / "orpheus")
    (out / "snac").mkdir(exist_ok=True)
    for file in (ids.HERE / "codec").iterdir():
        shutil.copyfile(file, out / "snac" / file.name)


if __name__ == "__main__":
    expand(Path(sys.argv[1]))
