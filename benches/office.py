#!/usr/bin/env python3
"""How fast `dst` learns the office benchmark: real office sounds in three measured rooms.

It trains on an hour in two rooms. After each number of steps, it scores the test clips in those rooms and in
a third. The score is F at 20 degrees, by frame and pooled over the classes.

With --table, it runs a table of `seldgen reproduce` on the training hour and the third room instead.
"""

import argparse
import json
import subprocess
from functools import partial
from pathlib import Path
from typing import Any

CLASSES = "clearthroat,cough,doorslam,drawer,keyboard,keysDrop,knock,laughter,pageturn,phone,speech"
TRAINING_ROOMS, UNSEEN_ROOMS = ["s3a-audiobooth", "s3a-vislab"], ["s3a-mainchurch"]
SCENES = ["--classes", CLASSES, "--moving", "0", "--no-same-class-overlap"]


def call(binary: str, *words: object) -> Any:
    """Runs a command of seldgen, and gives its summary."""
    return json.loads(subprocess.check_output([binary, "--json", "--quiet", *map(str, words)]))


def measured(data: Path, rooms: list[str]) -> list[str]:
    """The flags for some of the S3A rooms."""
    return ["--rirs", *(str(data / "rirs" / room) for room in rooms), "--rir-format", "fuma"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seldgen", help="path of the binary")
    parser.add_argument("data", type=Path, help="the folder of SELDGEN_TEST_DATA")
    parser.add_argument("out", type=Path, help="a folder to work in")
    parser.add_argument("--steps", type=int, nargs="+", default=[200, 400, 1000, 2000])
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="a change to the recipe"
    )
    parser.add_argument("--table", type=Path, help="such as benches/office/table3.toml")
    parser.add_argument("--seeds", type=int, default=1, help="for each row of the table")
    args = parser.parse_args()
    seldgen = partial(call, args.seldgen)

    sets = {
        "train": (TRAINING_ROOMS, 1, 60),
        "training_rooms": (TRAINING_ROOMS, 4, 20),
        "unseen_room": (UNSEEN_ROOMS, 4, 20),
    }
    for name, (rooms, fold, minutes) in sets.items():
        rirs, clips = measured(args.data, rooms), ["--clips", args.data / "clips/clips.csv"]
        scenes = [*SCENES, "--fold", fold, "--mixtures", minutes]
        if not (args.table and name == "training_rooms"):
            seldgen("synth", *rirs, *clips, *scenes, "--out", args.out / ("office" if args.table else name))

    if args.table:
        inputs = ["--data", f"office={args.out / 'office'}", "--clips", args.data / "clips/clips.csv"]
        options = ["--seeds", args.seeds, "--out", args.out, *(f"--set={change}" for change in args.set)]
        raise SystemExit(
            subprocess.call([args.seldgen, "reproduce", *map(str, [args.table, *inputs, *options])])
        )

    run = args.out / " ".join(["run", *args.set])
    for steps in args.steps:
        keys = [f"--set={change}" for change in ("batch=32", "protocol.validation_share=0", *args.set)]
        trained = seldgen("train", "dst", "--data", args.out / "train", "--out", run, "--steps", steps, *keys)
        row = {"steps": steps, "loss": round(trained["last_epoch"]["loss"], 5)}
        for name in ("training_rooms", "unseen_room"):
            seldgen("predict", run, args.out / name, "--out", run / name)
            # The 2024 rule goes by frame, and a distance of 0 is just within its limit.
            scores = seldgen("score", "--ref", args.out / name, "--pred", run / name, "--rule", 2024)
            row[name] = round(scores["micro"]["scores"]["F"], 3)
        print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
