"""Mixed utterances at four times capacity: how they ended, how fast refusals were, what the server held,
and how a modest key fared beside the greedy one that sent them, and beside one that sends costly inputs.

python -m benchmarks.soak [--minutes 30] [--seed 0] [--no-trouble] [--modest-key greedy]
"""

import argparse

import numpy as np

from testbed.soak import KEYS, soak
from tts_server.bench.client import CallOutcome

ON_TIME = 0.2
"""A call is on time if it is complete, its audio begins within this many seconds, and no chunk is late."""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=0, help="go on for so long, after five batches of 400")
    parser.add_argument("--no-trouble", dest="with_trouble", action="store_false", help="send no costly inputs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--modest-key", choices=KEYS, default="modest", help="greedy is the baseline: no fair share")
    findings = soak(batch_size=400, **vars(parser.parse_args()))
    modest = findings.modest
    print("Endings:", ", ".join(f"{count} {ending}" for ending, count in findings.endings.most_common()))
    for (trouble, answer), count in sorted(findings.troubles.items()):
        print(f"{trouble}: {answer}, {count} times")
    middle, high = np.percentile(findings.refusals, [50, 99]) * 1000
    print(f"Refused by a full queue: median {middle:.0f} ms, p99 {high:.0f} ms")
    served = [call.player for call in modest if call.outcome is CallOutcome.COMPLETE]
    on_time = sum(player.first_byte <= ON_TIME and not player.late_chunks for player in served)
    middle, high = np.percentile([player.first_byte for player in served], [50, 99]) * 1000
    print(f"The modest caller: {len(served)} of {len(modest)} calls served, {on_time / len(modest):.1%} on time")
    print(f"Its first audio: median {middle:.0f} ms, p99 {high:.0f} ms")
    late, in_time = (sum(getattr(call.player, name) for call in modest) for name in ("late_chunks", "on_time_chunks"))
    print(f"Its late chunks: {late} of {late + in_time}")
    for level in findings.levels:
        print(
            f"After {level['minutes']:.1f} minutes: {level['memory'] / 2**20:.1f} MiB, "
            f"{level['descriptors']:.0f} descriptors, {level['tasks']:.0f} tasks"
        )


if __name__ == "__main__":
    main()
