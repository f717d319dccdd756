#!/usr/bin/env python3
"""The recipe `best` on the office benchmark.

`ingredients` adds one thing after another to `dst`. It divides the benchmark's training clips and rooms, and
never reads the test set. `compare` trains `best` and `cst-former-front`, and each run scores the test set
once. Repeating a command goes on where it stopped.
"""

import argparse
import csv
import json
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from office import CLASSES, SCENES, TRAINING_ROOMS, UNSEEN_ROOMS, call, measured

Seldgen = Callable[..., Any]

# Of the 15 training clips of each class. The others validate.
TRAINED_CLIPS = 11
FRESH_SCENES = ["fresh.moving=0", "fresh.same_class_overlap=false"]
HALLS = "rt60_s=0.8..1.6 length_m=12..25 width_m=8..15 height_m=4..9 distance_m=2..8 positions=16 paths=0"
ROOMS = "rt60_s=0.2..1.4 length_m=4..24 width_m=3..14 height_m=2.4..8 distance_m=0.8..7 positions=24 paths=0"
VARIETY = "fresh.playback_speed=0.85..1.15 fresh.eq_db=-8..8"

# Each row's name, the row that it adds to, and what it adds.
ROWS = [
    ("dst", None, "schedule.steps=700 batch=32 protocol.validation_share=0"),
    (
        "schedule",
        "dst",
        "schedule.shape=three-stage schedule.rate=0.003 schedule.warmup_share=0.05 schedule.hold_share=0.5",
    ),
    ("muon", "schedule", "optimiser.muon=true schedule.rate=0.006 schedule.hold_share=0.3"),
    ("crops-swaps", "muon", "crops=random augment.channel_swap.probability=1"),
    ("fresh", "crops-swaps", " ".join(["fresh.share=0.75", *FRESH_SCENES])),
    ("simulated", "fresh", " fresh.shoebox.".join(["fresh.simulated_rooms=48", *ROOMS.split()])),
    ("network", "simulated", "model.cmt=true model.dropout=0 model.cmt_dropout=0"),
    ("variety", "simulated", VARIETY),
    ("network-variety", "network", VARIETY),
    (
        "optimiser-options",
        "variety",
        "optimiser.weight_decay=0.05 optimiser.clip_norm=0.02 optimiser.average_steps=50",
    ),
]
# The row whose model is also asked in other ways.
ASKED_ROW = "network-variety"


def assignments(changes: list[str]) -> list[str]:
    return [f"--set={change}" for change in changes]


def divide_training_clips(data: Path, out: Path) -> None:
    """Writes a list of the training clips alone, in which those that validate are the test split."""
    with (data / "clips/clips.csv").open(encoding="utf-8") as source, out.open("w", encoding="utf-8") as file:
        clips = sorted(csv.DictReader(source), key=lambda clip: clip["path"])
        writer = csv.writer(file)
        writer.writerow(["path", "class", "split"])
        for name in CLASSES.split(","):
            own = [clip for clip in clips if (clip["class"], clip["split"]) == (name, "train")]
            for index, clip in enumerate(own):
                path = data.resolve() / "clips" / clip["path"]
                writer.writerow([path, name, "train" if index < TRAINED_CLIPS else "test"])


def ingredients(seldgen: Seldgen, data: Path, out: Path, device: str) -> None:
    divide_training_clips(data, out / "clips.csv")
    clips, trained_in = ["--clips", out / "clips.csv"], measured(data, TRAINING_ROOMS[:1])
    halls = ["--rirs", "builtin:shoebox:10", *assignments([f"shoebox.{key}" for key in HALLS.split()])]
    for name, rooms, fold, minutes in [
        ("train", trained_in, 1, 60),
        ("tuning", trained_in, 2, 12),
        ("measured_room", measured(data, TRAINING_ROOMS[1:]), 4, 10),
        ("simulated_halls", halls, 4, 10),
    ]:
        seldgen("synth", *rooms, *clips, *SCENES, "--fold", fold, "--mixtures", minutes, "--out", out / name)

    def report(name: str, run: Path, *words: object) -> None:
        row = {}
        for rooms in ("measured_room", "simulated_halls"):
            seldgen("predict", run, out / rooms, "--out", run / rooms, *words)
            scores = seldgen("score", "--ref", out / rooms, "--pred", run / rooms)
            row[rooms] = round(scores["macro"]["scores"]["SELD"], 3)
        print(json.dumps({"row": name, **row}), flush=True)

    changes: dict[str | None, list[str]] = {None: []}
    for name, base, added in ROWS:
        changes[name] = [*changes[base], *added.split()]
        fresh = [*trained_in, *clips] if FRESH_SCENES[0] in changes[name] else []
        places = ["--data", out / "train", "--cache", out / "cache", "--out", out / name]
        seldgen("train", "dst", *places, *fresh, *assignments(changes[name]), "--device", device)
        report(name, out / name)

    # A step at a rate of 0, only to tune the thresholds on mixtures like those that were trained on.
    tuning = "model.cmt=true batch=32 schedule.steps=1 schedule.rate=0 schedule.final_rate=0"
    tuning += " protocol.validation_share=0.5 tune_thresholds=true"
    places = ["--data", out / "tuning", "--start-from", out / ASKED_ROW, "--out", out / "tuned"]
    seldgen("train", "dst", *places, *assignments(tuning.split()))
    thresholds = seldgen("inspect", out / "tuned/model.safetensors")["prediction"]["thresholds"]
    report("tuned thresholds", out / ASKED_ROW, "--thresholds", ",".join(map(str, thresholds)))
    report("two windows", out / ASKED_ROW, "--windows", 2)
    report("swaps", out / ASKED_ROW, "--swaps")


def compare(seldgen: Seldgen, data: Path, out: Path, device: str) -> None:
    clips, trained_in = ["--clips", data / "clips/clips.csv"], measured(data, TRAINING_ROOMS)
    for rooms, fold, minutes in [(trained_in, 1, 60), (measured(data, UNSEEN_ROOMS), 4, 20)]:
        size = ["--fold", fold, "--mixtures", minutes]
        seldgen("synth", *rooms, *clips, *SCENES, *size, "--out", out / "office")
    rivals: dict[str, list[object]] = {
        "cst-former-front": ["cst-former-front"],
        "pytorch-start": ["cst-former-front", "--set=model.initialisation=pytorch"],
        "best": ["best", *trained_in, *clips, *assignments(FRESH_SCENES)],
    }
    shared = ["--data", out / "office", "--cache", out / "cache", "--set=schedule.steps=2000"]
    shared += ["--device", device]
    for name, words in rivals.items():
        runs = [
            seldgen("train", *words, *shared, "--seed", seed, "--out", out / f"{name}-{seed}")
            for seed in range(3)
        ]
        for metric in ("ER", "F", "LE", "LR", "SELD"):
            values = [run["test"]["macro"]["scores"][metric] for run in runs]
            row = {"mean": statistics.mean(values), "deviation": statistics.stdev(values), "seeds": values}
            print(json.dumps({"row": name, "metric": metric, **row}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    jobs = {"ingredients": ingredients, "compare": compare}
    parser.add_argument("job", choices=jobs)
    parser.add_argument("seldgen", help="path of the binary")
    parser.add_argument("data", type=Path, help="the folder of SELDGEN_TEST_DATA")
    parser.add_argument("out", type=Path, help="a folder to work in")
    parser.add_argument("--device", default="cpu", help="what trains")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    jobs[args.job](partial(call, args.seldgen), args.data, args.out, args.device)


if __name__ == "__main__":
    main()
