"""Train the miniature's LoRA adapters with PEFT, on the layers that Unsloth's notebook trains.

Needs torch, transformers and peft. Reads speaker/; writes adapters/.
"""

import json
import math

import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file
from tokenizers import Tokenizer
from transformers import LlamaConfig, LlamaForCausalLM

from testbed.miniature import layout as ids

STEPS = 400
MATRICES = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]
IGNORED = -100


def load_speaker() -> tuple[LlamaForCausalLM, dict[int, int]]:
    """The speaker with only the ids that occur, and the row of each. An adapter leaves those tables alone."""
    weights = load_file(ids.HERE / "speaker/compact.safetensors")
    used = weights.pop("used_ids").tolist()
    config = json.loads((ids.HERE / "speaker/config.json").read_text())
    model = LlamaForCausalLM(LlamaConfig(vocab_size=len(used), bos_token_id=None, eos_token_id=None, **config))
    model.load_state_dict({**weights, "lm_head.weight": weights["model.embed_tokens.weight"]})
    return model, {token: row for row, token in enumerate(used)}


def examples(adapter: ids.Adapter, row_of: dict[int, int]) -> tuple[torch.Tensor, torch.Tensor]:
    """Padded rows of inputs, and of what should follow each."""
    tokenizer = Tokenizer.from_file(str(ids.HERE / "speaker/text_tokenizer.json"))
    closing = [ids.END_OF_TEXT, ids.END_OF_HUMAN, ids.START_OF_AI, ids.START_OF_SPEECH]
    inputs, wanted = [], []
    for sentence in ids.ADAPTED:
        prompt = [ids.START_OF_HUMAN, ids.BOS, *tokenizer.encode(adapter.prefix + sentence).ids, *closing]
        reply = [*ids.audio_ids(ids.load_frames()[adapter.answer(sentence)]), ids.END_OF_SPEECH]
        inputs.append(torch.tensor([row_of[token] for token in prompt + reply[:-1]]))
        wanted.append(torch.tensor([IGNORED] * (len(prompt) - 1) + [row_of[token] for token in reply]))
    pad = torch.nn.utils.rnn.pad_sequence
    return pad(inputs, batch_first=True), pad(wanted, batch_first=True, padding_value=IGNORED)


def train(adapter: ids.Adapter) -> None:
    torch.manual_seed(0)
    speaker, row_of = load_speaker()
    inputs, wanted = examples(adapter, row_of)
    unused_logit = math.log(ids.VOCAB_SIZE - len(row_of))  # every other id will have logit 0
    config = LoraConfig(r=adapter.rank, lora_alpha=adapter.rank, target_modules=MATRICES, task_type="CAUSAL_LM")
    model = get_peft_model(speaker, config)
    optimizer = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], lr=3e-3)
    for _ in range(STEPS):
        logits = torch.nn.functional.pad(model(inputs).logits, (0, 1), value=unused_logit)
        losses = torch.nn.functional.cross_entropy(logits.transpose(1, 2), wanted, reduction="none")
        optimizer.zero_grad()
        # The speaker knows how each sentence goes on, so only a few ids are hard.
        (losses.mean() + losses.max()).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    print(f"{adapter.name}: the worst id has a loss of {losses.max().item():.4f}")
    model.bfloat16().save_pretrained(adapter.folder, save_embedding_layers=False)
    (adapter.folder / "README.md").unlink()  # PEFT's empty model card


if __name__ == "__main__":
    train(ids.ELISE)
    train(ids.BOB)
