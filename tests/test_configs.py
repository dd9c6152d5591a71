import re

import pytest

from testbed.server import ROOT
from tts_server.cli import main
from tts_server.config.settings import Settings, load_settings
from tts_server.engines.orpheus.sizing.device import known_card
from tts_server.engines.orpheus.sizing.memory import MemoryPlan
from tts_server.engines.orpheus.sizing.options import read_options
from tts_server.engines.orpheus.sizing.shape import ORPHEUS_3B
from tts_server.engines.orpheus.sizing.speed import SpeedPlan
from tts_server.engines.registry import choose_engine

ENGINES = {
    "cpu": "piper",
    "gpu-8gb": "vllm",
    "gpu-24gb": "vllm",
    "h100": "vllm",
    "remote": "remote",
    "books": "vllm",
    "speech-api": "speech-api",
}


def path_of(name):
    return ROOT / f"configs/{name}.toml"


def test_each_file_loads_and_names_its_engine():
    files = (ROOT / "configs").iterdir()
    assert {path.stem: choose_engine(load_settings(path))[0] for path in files} == ENGINES


def test_the_settings_that_a_file_offers_in_comments_load(tmp_path):
    offered = set()
    for name in ENGINES:
        path = tmp_path / "tts.toml"
        text = path_of(name).read_text().replace("REPLACE-WITH-A-RANDOM-SECRET", "0123456789abcdef")
        path.write_text(re.sub(r"^# (?=\w+ = |\[[\w.]+\]$)", "", text, flags=re.MULTILINE))
        offered |= load_settings(path).model_fields_set - load_settings(path_of(name)).model_fields_set
    assert offered >= {"adapters", "aligner", "cache_mb", "keys", "list_jobs", "quantization"}


# Those that keep up are the least of max_streams and (0.8 - weights / B - codec) / (each stream / B), where B is 0.8 of
# the card's GB/s. The weights take 477, or 246 in fp8, and each stream 5.57. The codec's steps take 0.004 for each
# stream, and 0.096 at most. The H100 is worked out in tests/engines/orpheus/test_plan.py.
@pytest.mark.parametrize(
    ("name", "flags", "keeping_up"),
    [
        ("gpu-8gb", "--gpu 3070", 4),
        ("gpu-24gb", "--gpu 4090", 19),
        ("gpu-24gb", "--gpu 4090 --quantization fp8", 48),
        ("gpu-24gb", "--gpu 3090", 14),
        ("gpu-24gb", "--gpu RTX-A5000 --quantization fp8", 33),
        ("gpu-24gb", "--gpu A10 --quantization fp8", 18),
        ("h100", "--gpu H100", 413),
        ("books", "--gpu 4090", 19),
    ],
)
def test_the_plan_fits_all_streams_on_the_card_and_says_how_many_keep_up(name, flags, keeping_up, capsys):
    assert main(["plan", "--config", str(path_of(name)), *flags.split()]) == 0
    plan, streams = capsys.readouterr().out, load_settings(path_of(name)).max_streams
    assert f" {streams} fit in memory" in plan
    assert f"About {keeping_up} keep up" in plan


def test_an_h100_is_asked_for_500_streams_with_an_fp8_cache():
    options = read_options(load_settings(path_of("h100")))
    assert options.kv_cache_dtype == "fp8"
    assert MemoryPlan(ORPHEUS_3B, options, known_card("H100")).typical_streams >= 500


@pytest.mark.parametrize("name", ["gpu-24gb", "h100"])
def test_a_voice_agent_is_refused_before_the_silence_grows_long(name):
    assert load_settings(path_of(name)).queue_timeout <= 2


def test_the_sizing_pages_table_of_cards_is_the_plans():
    page = (ROOT / "docs/sizing.md").read_text().partition("| Card |")[2].partition("\n\n")[0]
    rows = [[cell.strip() for cell in line.split("|")[1:4]] for line in page.splitlines()[2:]]

    def bound(card, quantization):
        memory = MemoryPlan(ORPHEUS_3B, read_options(Settings(quantization=quantization)), card)
        if not memory.fits:
            return "does not fit"
        speed = SpeedPlan(memory)
        return "too slow" if speed.warning() else str(speed.real_time_streams(card.bandwidth))

    assert len(rows) > 3
    assert rows == [[name, bound(known_card(name), None), bound(known_card(name), "fp8")] for name, *_ in rows]
