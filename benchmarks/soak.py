"""Mixed utterances at four times capacity: how they ended, how fast refusals were, and what the server held.

python -m benchmarks.soak [--utterances 2000] [--seed 0]
"""

import argparse

import numpy as np

from testbed.soak import soak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--utterances", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    endings, levels, refusals = soak(**vars(parser.parse_args()))
    print("Endings:", ", ".join(f"{count} {ending}" for ending, count in endings.most_common()))
    middle, high = np.percentile(refusals, [50, 99]) * 1000
    print(f"Refused by a full queue: median {middle:.0f} ms, p99 {high:.0f} ms")
    for number, level in enumerate(levels, 1):
        print(
            f"After batch {number}: {level['memory'] / 2**20:.1f} MiB, "
            f"{level['descriptors']:.0f} descriptors, {level['tasks']:.0f} tasks"
        )


if __name__ == "__main__":
    main()
