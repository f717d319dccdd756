#!/usr/bin/env python3
"""`seldgen synth` on one thread and on two, with the inputs of synth.py and default settings."""

import argparse
import json
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from synth import write_clips, write_responses


def wall_s(seldgen: str, work: Path, threads: int, mixtures: int) -> float:
    shutil.rmtree(work / "out", ignore_errors=True)
    inputs = ["--rirs", work / "rirs", "--clips", work / "clips", "--out", work / "out"]
    command = [seldgen, "synth", "--json", *inputs, "--mixtures", mixtures, "--threads", threads]
    report = subprocess.run([str(word) for word in command], check=True, capture_output=True).stdout
    return float(json.loads(report)["wall_s"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seldgen", help="path of the binary")
    parser.add_argument("--mixtures", type=int, default=60)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        work, rng = Path(scratch), np.random.default_rng(0)
        write_responses(work / "rirs", rng)
        write_clips(work / "clips", rng)
        # In turns, so that a slow spell of the machine falls on both.
        pairs = [[wall_s(args.seldgen, work, threads, args.mixtures) for threads in (1, 2)] for _ in range(7)]
        one, two = (statistics.median(column) for column in zip(*pairs, strict=True))
        print(
            json.dumps(
                {
                    "one_thread_s": round(one, 2),
                    "two_threads_s": round(two, 2),
                    "speedup": round(one / two, 2),
                }
            )
        )


if __name__ == "__main__":
    main()
