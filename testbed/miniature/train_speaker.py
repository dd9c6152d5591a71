"""Teach a tiny Llama to answer an Orpheus prompt with the frames of its sentences, in order.

It trains on only the token ids that occur; expand.py scatters them into Orpheus's vocabulary.
Needs torch, transformers. Reads frames.json; writes speaker/.
"""

import json
import math
import random
import sys

import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import LlamaConfig, LlamaModel

from testbed.miniature import layout as ids

CONFIG = {
    "hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 3, "num_attention_heads": 4,
    "num_key_value_heads": 4, "head_dim": 32, "max_position_embeddings": 131_072, "rope_theta": 500_000.0,
    "rms_norm_eps": 1e-5, "tie_word_embeddings": True,
}  # fmt: skip
MAX_SENTENCES = len(ids.SENTENCES)
SPEECH = {text: ids.audio_ids(frames) for text, frames in ids.load_frames().items()}
HUM = ids.audio_ids([[4000 + frame] * 7 for frame in range(3)])


def train_tokenizer() -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=1000, initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False
    )
    tokenizer.train_from_iterator([f"{v}: {s}" for v in ids.VOICES for s in [*ids.SENTENCES, ids.ENDLESS]], trainer)
    return tokenizer


def example(tokenizer: Tokenizer, most: int, thin: bool) -> list[tuple[int, int, int, float]]:
    """Rows of (token, position, next token, weight). Thinning drops mid-sentence rows to save time."""
    chosen = random.sample(ids.SENTENCES, random.randint(1, most)) if random.random() > 0.03 else [ids.ENDLESS]
    text = tokenizer.encode(f"{random.choice(ids.VOICES)}: {' '.join(chosen)}").ids
    second_bos = [ids.BOS] * (random.random() < 0.3)  # orpheus-speech sends one
    closing = [ids.END_OF_TEXT, ids.END_OF_HUMAN, ids.START_OF_AI, ids.START_OF_SPEECH]
    tokens = [*second_bos, ids.START_OF_HUMAN, ids.BOS, *text, *closing]
    weights = [0.0] * (len(tokens) - 3) + [1.0, 1.0, 8.0]
    keep = [True] * len(tokens)
    for sentence in chosen:
        speech = SPEECH.get(sentence) or HUM * random.randint(2, 20)
        tokens += speech
        weights += [1.0] * (len(speech) - 1) + [8.0]
        keep += [not thin or i == len(speech) - 1 or random.random() < 0.02 for i in range(len(speech))]
    tokens.append(HUM[0] if chosen == [ids.ENDLESS] else ids.END_OF_SPEECH)
    return [(tokens[i], i, tokens[i + 1], weights[i]) for i in range(len(keep)) if keep[i]]


def main(steps: int) -> None:
    random.seed(0)
    torch.manual_seed(0)
    tokenizer = train_tokenizer()
    audio = {token for speech in [*SPEECH.values(), HUM] for token in speech}
    used = sorted({*range(tokenizer.get_vocab_size()), ids.BOS, ids.END_OF_TEXT, *range(128_257, 128_263), *audio})
    row_of = torch.zeros(ids.VOCAB_SIZE, dtype=torch.long)
    row_of[used] = torch.arange(len(used))
    unused_logit = math.log(ids.VOCAB_SIZE - len(used))  # every other id will have logit 0

    def loss_on(count: int, most: int, thin: bool) -> tuple[torch.Tensor, torch.Tensor]:
        rows = [torch.tensor(example(tokenizer, most, thin)) for _ in range(count)]
        tokens, positions, wanted, weights = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).unbind(-1)
        mask = torch.ones_like(tokens, dtype=torch.long)
        with torch.autocast("cpu", torch.bfloat16):
            hidden = model(row_of[tokens.long()], position_ids=positions.long(), attention_mask=mask, use_cache=False)[
                0
            ]
            logits = hidden[weights > 0] @ model.embed_tokens.weight.T
        logits = torch.nn.functional.pad(logits.float(), (0, 1), value=unused_logit)
        losses = torch.nn.functional.cross_entropy(logits, row_of[wanted[weights > 0].long()], reduction="none")
        weights = weights[weights > 0]
        return (losses * weights).sum() / weights.sum(), losses[weights > 1].mean()

    model = LlamaModel(LlamaConfig(vocab_size=len(used), bos_token_id=None, eos_token_id=None, **CONFIG))
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 3e-3, total_steps=steps, pct_start=0.05, cycle_momentum=False
    )
    for step in range(steps):
        most = min(MAX_SENTENCES, 3 + 20 * step // steps)
        (thin, thin_turns), (full, full_turns) = loss_on(24, most, True), loss_on(1 + (most < 6), most, False)
        optimizer.zero_grad()
        (thin + full).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        if step % 100 == 0:
            print(step, most, *(round(x.item(), 4) for x in (thin, thin_turns, full, full_turns)), flush=True)

    folder = ids.HERE / "speaker"
    folder.mkdir(exist_ok=True)
    weights = {f"model.{name}": value.bfloat16() for name, value in model.state_dict().items()}
    save_file({**weights, "used_ids": torch.tensor(used)}, folder / "compact.safetensors")
    tokenizer.save(str(folder / "text_tokenizer.json"), pretty=False)
    (folder / "config.json").write_text(json.dumps(CONFIG) + "\n")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 4000)
