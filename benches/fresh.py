#!/usr/bin/env python3
"""Training on fresh mixtures alone against training on cached features.

Each speed is that of the second half of a run, from the times of a run and of one half as long. So it leaves
out what only the start of a run takes. The kinds take turns, and the figures are medians of the rounds.
"""

import argparse
import json
import statistics
import tempfile
from functools import partial
from pathlib import Path

from office import call

BATCH = 32


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seldgen", help="path of the binary")
    parser.add_argument("inputs", nargs="+", help="after --, the flags that give responses and clips")
    parser.add_argument("--recipe", default="cst-former-front")
    parser.add_argument("--steps", type=int, default=20, help="of the shorter run")
    parser.add_argument("--simulated-rooms", type=int, nargs="+", default=[0])
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    seldgen = partial(call, args.seldgen)

    def measure(*words: object) -> float:
        """Examples a second."""
        seconds = []
        for steps in (args.steps, 2 * args.steps):
            with tempfile.TemporaryDirectory() as out:
                run = seldgen("train", args.recipe, "--batch", BATCH, "--steps", steps, "--out", out, *words)
                seconds.append(steps * BATCH / run["examples_per_second"])
        return args.steps * BATCH / (seconds[1] - seconds[0])

    with tempfile.TemporaryDirectory() as work:
        data = Path(work) / "data"
        seldgen(
            "synth", "--rirs", "builtin:shoebox:1", "--clips", "builtin:demo", "--hours", 1, "--out", data
        )
        stored = ["--data", data, "--cache", Path(work) / "cache", "--set", "protocol.validation_share=0"]
        kinds = {"cached": stored}
        for rooms in args.simulated_rooms:
            kinds[f"fresh, {rooms} simulated rooms"] = [*args.inputs, f"--set=fresh.simulated_rooms={rooms}"]
        rounds = [{name: measure(*words) for name, words in kinds.items()} for _ in range(args.rounds)]
    for name in kinds:
        shares = [round(own[name] / own["cached"], 2) for own in rounds]
        speed = round(statistics.median(own[name] for own in rounds), 1)
        print(
            json.dumps({"kind": name, "per_s": speed, "share": statistics.median(shares), "shares": shares})
        )


if __name__ == "__main__":
    main()
