#!/usr/bin/env python3
"""The Python package against the command, on one thread and the inputs of `synth.py`.

Each figure is the median of some rounds, in which the two take turns. The package runs in a new interpreter
each time, and is charged for opening its inputs but not for its imports. The command also writes its files.
"""

import argparse
import json
import multiprocessing
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from timing import run_timed  # first, so that it can limit the numeric libraries to one thread

# isort: split
import numpy as np
from synth import write_clips, write_responses

import seldgen

EXAMPLES, BATCH = 1920, 32


def timed(work: Callable[..., object], *arguments: Any) -> float:
    seldgen.set_threads(1)
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def in_new_process(work: Callable[..., float], *arguments: Any) -> float:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(work, arguments)


def synthesise(keys: dict[str, Any]) -> None:
    for _ in seldgen.Synthesizer(**keys):
        pass


def extract(wavs: list[Path]) -> None:
    for wav in wavs:
        seldgen.features(wav)


def examples_per_cpu_s(keys: dict[str, Any]) -> float:
    """What a loader's worker does, with the stacking of batches."""
    from torch.utils.data import DataLoader

    from seldgen.torch import FreshDataset

    data = FreshDataset(**keys, length=EXAMPLES, augment="dst")
    return EXAMPLES / timed(lambda: sum(1 for _ in DataLoader(data, BATCH, shuffle=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seldgen", help="path of the binary")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()

    def compare(name: str, count: int, words: list[object], out: Path, *work: Any) -> None:
        rounds = []
        for _ in range(args.rounds):
            shutil.rmtree(out, ignore_errors=True)
            command = run_timed(args.seldgen, *words, "--threads=1", "--quiet", "--out", out)
            rounds.append((command / count, in_new_process(timed, *work) / count))
        command, package = (round(1000 * statistics.median(own), 2) for own in zip(*rounds, strict=True))
        ratio = round(statistics.median(ours / theirs for theirs, ours in rounds), 2)
        print(
            json.dumps({"work": name, "command_ms": command, "package_ms": package, "ratio": ratio}),
            flush=True,
        )

    with tempfile.TemporaryDirectory() as scratch:
        work, rng = Path(scratch), np.random.default_rng(0)
        write_responses(work / "rirs", rng)
        write_clips(work / "clips", rng)
        inputs = {"rirs": work / "rirs", "clips": work / "clips"}
        for seconds, count in [(5, 600), (60, 60), (600, 6)]:
            keys = {**inputs, "duration": seconds, "mixtures": count}
            flags = [f"--{key}={value}" for key, value in keys.items()]
            compare(f"synthesis, {seconds} s", count, ["synth", *flags], work / "data", synthesise, keys)
            wavs = sorted((work / "data/foa_dev").rglob("*.wav"))
            compare(f"features, {seconds} s", count, ["features", *wavs], work / "features", extract, wavs)

        for rooms, rirs in {"measured": work / "rirs", "simulated": "builtin:shoebox"}.items():
            for moving in (0.25, 0):
                keys = {**inputs, "rirs": rirs, "moving": moving}
                speeds = [in_new_process(examples_per_cpu_s, keys) for _ in range(args.rounds)]
                row = {"rooms": rooms, "moving": moving, "per_cpu_s": round(statistics.median(speeds))}
                print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
