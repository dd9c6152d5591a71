"""The command `tts-server plan`, which tells what fits on a card and whether it keeps up, without any weights."""

import argparse
from dataclasses import replace
from operator import itemgetter

from tts_server.config.settings import Settings
from tts_server.engines.orpheus.profiles.choice import choose_profile
from tts_server.engines.orpheus.sizing.device import CARDS, GIB, Device, detect_card, known_card
from tts_server.engines.orpheus.sizing.memory import TYPICAL_SEGMENT_SECONDS, MemoryPlan, size_text
from tts_server.engines.orpheus.sizing.options import check_quantization, read_options, sized_for_adapters
from tts_server.engines.orpheus.sizing.shape import fetch_shape, known_shape
from tts_server.engines.orpheus.sizing.speed import SpeedPlan
from tts_server.errors import InvalidSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--gpu", metavar="NAME", help="A card to plan for, such as L4 or 4090. By default, this machine's."
    )
    parser.add_argument("--gpu-memory", metavar="GIB", type=_size, help="The memory of a card to plan for, in GiB.")
    parser.add_argument("--gpu-bandwidth", metavar="GBS", type=_size, help="Its memory bandwidth, in GB/s.")


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    """Prints the plan. If the settings do not fit, it then raises the error that a start would."""
    options = read_options(settings)
    card = _card(arguments, options.cards)
    profile = choose_profile(settings)
    shape = known_shape(options.model) or fetch_shape(options.model, profile.ids)
    plan = MemoryPlan(shape, sized_for_adapters(options, on_cpu=False), card)
    check_quantization(plan.shape, options)
    for label, text in _rows(plan):
        print(f"{label:<11}{text}", flush=True)
    plan.check()
    return 0


def _size(text: str) -> float:
    try:
        if 0.01 <= (value := float(text)) < 1e6:
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text} is not a size; give a plain number, such as 24")


def _card(arguments: argparse.Namespace, cards: int) -> Device:
    card = known_card(arguments.gpu) if arguments.gpu else None
    if arguments.gpu_memory:
        size = int(arguments.gpu_memory * GIB)
        card = replace(card, total=size, free=size) if card else Device(arguments.gpu or "the card", size, size)
    elif arguments.gpu and not card:
        names = ", ".join(known.name for known in CARDS)
        raise InvalidSettings(
            f"Unknown card {arguments.gpu}. Give --gpu-memory and --gpu-bandwidth, or one of {names}."
        )
    card = card or detect_card(cards)
    if card is None:
        raise InvalidSettings("nvidia-smi shows no card here. Name one, as in --gpu-memory 24 or --gpu L4.")
    return replace(card, bandwidth=arguments.gpu_bandwidth or card.bandwidth)


def _rows(plan: MemoryPlan) -> list[tuple[str, str]]:
    options, card = plan.options, plan.device
    numbers = f"{plan.quantized_bits}-bit layers, the rest {plan.dtype}" if plan.quantized_bits else plan.dtype
    each = f", on each of {options.cards}" if options.cards > 1 else ""
    beside = "the codec, " * options.codec_shares_card + "the aligner, " * bool(plan.aligner)
    typical, full = (plan.typical_streams, plan.full_streams) if plan.fits else (0, 0)
    speed = SpeedPlan(plan)
    each_stream = f"{speed.cache_bandwidth:.1f} for its cache and {speed.codec_bandwidth:.1f} for its codec"
    adapters = f"{size_text(plan.adapters)}, as {options.max_loras} of rank {options.max_lora_rank}"
    rows = [
        ("Model", f"{options.model} ({numbers})"),
        ("Card", f"{card.name}: {size_text(card.total)}, {size_text(card.free)} free{each}"),
        ("Kept back", f"{size_text(plan.reserved + plan.sampler)} for {beside}the sampler and CUDA"),
        ("", "The aligner runs on the CPU, since the card has no room for it" * plan.crowds_out_aligner),
        ("vLLM", f"{size_text(plan.fraction * card.total)} (gpu_memory_utilization={plan.fraction})"),
        ("  weights", size_text(plan.weights)),
        ("  adapters", adapters if options.adapters else ""),
        ("  cache", f"{size_text(plan.cache)}, or {plan.cache // plan.cache_per_token:,} tokens"),
        ("Streams", f"{typical} fit in memory with segments of {TYPICAL_SEGMENT_SECONDS} s"),
        ("", f"{full} fit if each fills max_model_len={options.max_model_len}"),
        ("", f"{plan.streams} at most, however short (max_num_seqs)"),
        ("Traffic", f"{speed.weights_bandwidth:.0f} GB/s for the weights, and each stream adds {each_stream}"),
        ("", f"The aligner's time is worth {speed.aligner_bandwidth:.1f} more for each stream" * bool(plan.aligner)),
        ("", f"Each adapter that is speaking adds {speed.adapter_bandwidth:.0f} GB/s" if options.adapters else ""),
        ("Speed", _speed(speed)),
        ("", _live_streams(speed)),
    ]
    return [(label, text) for label, text in rows if text]


def _speed(speed: SpeedPlan) -> str:
    bandwidth = speed.memory.device.bandwidth
    needed = f"One real-time stream needs {speed.needed_bandwidth:.0f} GB/s."
    if bandwidth is None:
        return f"{needed} Give --gpu-bandwidth to see whether the card keeps up."
    return speed.warning() or (
        f"{needed} At {bandwidth:.0f} GB/s it runs at about {1 / speed.cost(1, bandwidth):.1f} times real time."
    )


def _live_streams(speed: SpeedPlan) -> str:
    bandwidth = speed.memory.device.bandwidth
    if bandwidth is None or speed.warning() or not speed.memory.fits:
        return ""
    limit, streams = min(speed.limits(bandwidth).items(), key=itemgetter(1))
    return f"About {streams} keep up, limited by {'max_num_seqs' if streams == speed.memory.streams else limit}."
