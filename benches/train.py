#!/usr/bin/env python3
"""`seldgen train` and `seldgen predict` against PyTorch on the same networks, in turns. Needs torch.

seldgen reads cached features and applies the four augmentations; PyTorch trains on one tensor in memory.
seldgen's prediction starts, reads audio, computes features and writes files; PyTorch's is the forward pass.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

YARDSTICK = Path(__file__).with_name("train_step.py")
NETWORKS = ["baseline-2023", "dst", "cst-former-front", "cst-former"]
# These have no counterpart in the yardstick.
VARIANTS = {
    "dca": ("cst-former-front", "model.channel_attention=dca"),
    "dst-64": ("dst", "model.pooled_bins=64"),
    "end-pooling": ("cst-former", "model.pooling=end"),
    "gcc": ("cst-former-front", "features=logmel-gcc"),
    "resnet-front": ("resnet-conformer", "model.pooling=front"),
    "resnet-middle": ("resnet-conformer", "model.pooling=middle"),
    "resnet-end": ("resnet-conformer", "model.pooling=end"),
    "einv2": ("einv2", "seed=0"),
    "salsa-lite": ("cst-former-front", "features=salsa-lite"),
}
MIXTURES = 40
CHUNKS = 12 * MIXTURES


def run(*command: object) -> dict[str, Any]:
    """Runs a command to success; returns the JSON that it prints, with its wall time and peak memory."""
    start = time.perf_counter()
    child = subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE)
    assert child.stdout
    printed = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"failed: {command[0]} {command[1]}")
    return {**json.loads(printed), "wall_s": time.perf_counter() - start, "peak_mib": usage.ru_maxrss // 1024}


def report(name: str, rounds: list[dict[str, dict[str, Any]]]) -> None:
    row: dict[str, Any] = {"case": name}
    for side in rounds[0]:
        row[side] = round(statistics.median(each[side]["examples_per_second"] for each in rounds), 1)
        row[f"{side}_peak_mib"] = max(each[side]["peak_mib"] for each in rounds)
    if "pytorch" in row:
        ratios = [
            each["seldgen"]["examples_per_second"] / each["pytorch"]["examples_per_second"] for each in rounds
        ]
        row["speedups"] = sorted(round(ratio, 2) for ratio in ratios)
    print(json.dumps(row), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seldgen", help="path of the binary")
    parser.add_argument(
        "cases", nargs="*", default=[*NETWORKS, "predict"], help=f"also: {', '.join(VARIANTS)}"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=12)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--device", default="cpu", help="as for seldgen; with a GPU, PyTorch uses CUDA")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        seldgen = [args.seldgen, "--json", "--quiet", "--threads", args.threads]
        pytorch = [sys.executable, YARDSTICK, "--threads", args.threads]
        pytorch += [] if args.device.endswith("cpu") else ["--device", "cuda", "--steps", 50]
        sources = ["--rirs", "builtin:shoebox:2", "--clips", "builtin:demo", "--format", "foa,mic"]
        # Thirteen classes, as the yardstick has: labels without a class list are taken for STARSS's.
        run(*seldgen, "synth", *sources, "--mixtures", MIXTURES, "--out", work / "data")
        (work / "data/seldgen").rename(work / "provenance")

        def train(case: str, steps: int) -> dict[str, Any]:
            recipe, change = VARIANTS.get(case, (case, "seed=0"))
            places = ["--data", work / "data", "--cache", work / "cache", "--out", tempfile.mkdtemp(dir=work)]
            keys = ["--batch", 32, "--steps", steps, "--set", "augment=dst", "--set", change]
            return run(*seldgen, "train", recipe, *places, *keys, "--device", args.device)

        def compare(case: str) -> dict[str, dict[str, Any]]:
            if case == "predict":
                model = train("cst-former", 1)["model"]
                ours = run(
                    *seldgen,
                    "predict",
                    model,
                    work / "data",
                    "--out",
                    work / "found",
                    "--device",
                    args.device,
                )
                ours["examples_per_second"] = CHUNKS / ours["wall_s"]
                return {"seldgen": ours, "pytorch": run(*pytorch, "cst-former", "--forward")}
            ours = train(case, args.steps)
            return (
                {"seldgen": ours} if case in VARIANTS else {"seldgen": ours, "pytorch": run(*pytorch, case)}
            )

        for case in args.cases:
            report(case, [compare(case) for _ in range(args.rounds)])


if __name__ == "__main__":
    main()
