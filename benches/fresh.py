#!/usr/bin/env python3
"""Training on fresh mixtures alone against training on cached features.

Each speed is that of the second epoch, which is steps 23 to 44. The kinds take turns, and the figures are
medians of the rounds.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from office import call

BATCH = 32
# An hour of examples of 5 s.
EPOCH_STEPS = 720 // BATCH


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seldgen", help="path of the binary")
    parser.add_argument("inputs", nargs="+", help="after --, the flags that give responses and clips")
    parser.add_argument("--recipe", default="cst-former-front")
    parser.add_argument("--simulated-rooms", type=int, nargs="+", default=[0])
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    def measure(*words: object) -> float:
        """Examples a second, between the lines that end two epochs."""
        with tempfile.TemporaryDirectory() as out:
            # The third epoch's first batch is made during the second, as the second's was during the first.
            length = ["--batch", BATCH, "--steps", 2 * EPOCH_STEPS + 1, "--out", out]
            command = [args.seldgen, "train", args.recipe, *map(str, [*length, *words])]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as run:
                ends = [time.monotonic() for line in run.stderr or [] if line.lstrip().startswith(b"epoch")]
        if run.returncode:
            raise subprocess.CalledProcessError(run.returncode, command)
        return EPOCH_STEPS * BATCH / (ends[1] - ends[0])

    with tempfile.TemporaryDirectory() as work:
        data = Path(work) / "data"
        sources = ["--rirs", "builtin:shoebox:1", "--clips", "builtin:demo"]
        call(args.seldgen, "synth", *sources, "--hours", 1, "--out", data)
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
