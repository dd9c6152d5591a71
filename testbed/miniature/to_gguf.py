"""Write an Orpheus-format Llama folder as GGUF: `python -m testbed.miniature.to_gguf MODEL_FOLDER OUTPUT.gguf`.

Made for the miniature: one safetensors file, plain RoPE, a byte-level BPE tokenizer with GPT-2's
splitting rule. The layers are written as float32, which holds every bfloat16 value exactly. The embedding table is
written as Q8_0: it is the output layer too, and reading it takes most of a step.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import gguf
import torch
from safetensors.torch import load_file

Json = dict[str, Any]


def read_json(path: Path) -> Json:
    content: Json = json.loads(path.read_text(encoding="utf-8"))
    return content


def interleave_rotary_halves(weight: torch.Tensor, heads: int) -> torch.Tensor:
    """Reorder each head's rows: Hugging Face rotates (i, i + d/2), llama.cpp rotates (2i, 2i + 1)."""
    return weight.reshape(heads, 2, -1, weight.shape[-1]).transpose(1, 2).reshape(weight.shape)


def add_architecture(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_key_length(config["head_dim"])
    writer.add_value_length(config["head_dim"])
    writer.add_rope_dimension_count(config["head_dim"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def add_tokenizer(writer: gguf.GGUFWriter, tokenizer: Json, config: Json) -> None:
    # llama.cpp wants one token for each embedding row, and Orpheus has more rows than tokens.
    tokens = [f"[PAD{index}]" for index in range(config["vocab_size"])]
    types = [gguf.TokenType.UNUSED] * len(tokens)
    for text, index in tokenizer["model"]["vocab"].items():
        tokens[index], types[index] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = added["content"]
        types[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED

    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    writer.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(True)


def add_weights(writer: gguf.GGUFWriter, weights: dict[str, torch.Tensor], config: Json) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weight in weights.items():
        gguf_name = names.get_name(name, try_suffixes=(".weight",))
        if gguf_name is None:
            raise ValueError(f"{name} is not a tensor of a Llama model")
        if name.endswith("q_proj.weight"):
            weight = interleave_rotary_halves(weight, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            weight = interleave_rotary_halves(weight, config["num_key_value_heads"])
        kind = gguf.GGMLQuantizationType.Q8_0 if "embed_tokens" in name else gguf.GGMLQuantizationType.F32
        writer.add_tensor(gguf_name, gguf.quantize(weight.float().contiguous().numpy(), kind), raw_dtype=kind)


def convert(folder: Path, output: Path) -> None:
    """Write the model in `folder` to the GGUF file `output`."""
    config = read_json(folder / "config.json")
    if config.get("rope_scaling"):
        raise ValueError("RoPE scaling is not supported; use llama.cpp's convert_hf_to_gguf.py")
    writer = gguf.GGUFWriter(output, "llama")
    add_architecture(writer, config)
    add_tokenizer(writer, read_json(folder / "tokenizer.json"), config)
    add_weights(writer, load_file(folder / "model.safetensors"), config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="folder with config.json, tokenizer.json and model.safetensors")
    parser.add_argument("output", type=Path, help="GGUF file to write")
    arguments = parser.parse_args()
    convert(arguments.folder, arguments.output)


if __name__ == "__main__":
    main()
