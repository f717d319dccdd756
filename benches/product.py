#!/usr/bin/env python3
"""Every command and Python call on a small input, a usual one and one ten times as large.

A row has the seconds and the peak memory at each size, with all threads. `growth` is the last time over ten
times the one before it, so above 1 the time grows faster than the work. It needs GNU `time`, the package, and
25 GB of disk.
"""

import argparse
import json
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from office import call
from peak import measure

import seldgen
from seldgen import augment

RATE = 48_000
DEMO = "--rirs builtin:shoebox:4 --clips builtin:demo"
MIXTURES, FILES, SECONDS = (1, 20, 200), (12, 1200, 12_000), (6, 720, 7200)
SYNTH = "synth --out {out} --rirs builtin:shoebox:4 --clips"
SCENES = {
    "clips of 0.2 s": SYNTH + " {short_clips}",
    "clips of 10 min": SYNTH + " {long_clips}",
    "responses of 3 s": "synth --out {out} --rirs {hall} --clips builtin:demo",
    "MIC": SYNTH + " builtin:demo --format mic",
    "stereo": SYNTH + " builtin:demo --format stereo",
    "polyphony 6": SYNTH + " builtin:demo --polyphony 6",
}
READERS = [
    "inspect DATA",
    "report DATA --out {out}",
    "features DATA --out {out}",
    "augment DATA --swaps 8 --out {out}",
    "train dst --data DATA --batch 8 --steps 2 --set protocol.validation_share=0 --out {out}",
    "predict {model} DATA --out {out}",
    "score --ref DATA --pred DATA",
]
# Each row's name, sizes and words.
ROWS = [
    *((f"synth, {name}", MIXTURES, words + " --mixtures {size}") for name, words in SCENES.items()),
    ("synth, one mixture", (6, 360, 3600), SYNTH + " builtin:demo --mixtures 1 --duration {size}"),
    ("synth, files", FILES, SYNTH + " builtin:demo --duration 1 --mixtures {size}"),
    ("synth, clip files", FILES, SYNTH + " {clip_files}"),
    ("inspect, clip files", FILES, "inspect {clip_files}"),
    *(
        (f"{words.split()[0]}, {data}", sizes, words.replace("DATA", "{" + data + "}"))
        for data, sizes in [("files", FILES), ("recording", SECONDS)]
        for words in READERS
    ),
]


class Inputs:
    """Each is made when it is first asked for."""

    def __init__(self, binary: str, work: Path) -> None:
        self.binary, self.work, self.rng = binary, work, np.random.default_rng(0)

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        if not (self.work / name).exists():
            make(self.work / name)
        return self.work / name

    def clips(self, count: int, seconds: float) -> Path:
        def make(folder: Path) -> None:
            for index in range(count):
                (folder / f"class{index % 12}").mkdir(parents=True, exist_ok=True)
                sound = 0.1 * self.rng.standard_normal(int(seconds * RATE), np.float32)
                soundfile.write(folder / f"class{index % 12}/{index}.wav", sound, RATE, "PCM_24")

        return self.made(f"clips-{count}-{seconds}", make)

    def hall(self) -> Path:
        """A circle of 72 responses of 3 s."""

        def make(folder: Path) -> None:
            folder.mkdir()
            rows, taps = ["file,azimuth,elevation,trajectory"], np.arange(3 * RATE)[:, None]
            for azimuth in range(-180, 180, 5):
                response = self.rng.standard_normal((len(taps), 4)) * 1e-3 * np.exp(-taps / RATE * 3)
                response[:900], angle = 0, np.radians(azimuth)
                response[400] = 0.5 * np.array([1, np.sin(angle), 0, np.cos(angle)])
                soundfile.write(folder / f"{azimuth}.wav", response, RATE, "PCM_24")
                rows.append(f"{azimuth}.wav,{azimuth},0,circle")
            (folder / "positions.csv").write_text("\n".join(rows))

        return self.made("hall", make)

    def synthesised(self, name: str, flags: str) -> Path:
        return self.made(
            name, lambda out: call(self.binary, "synth", *f"{DEMO} {flags}".split(), "--out", out)
        )

    def files(self, count: int) -> Path:
        """Mixtures of a second. Two of them last a minute, since only whole chunks of 5 s are trained on."""

        def make(root: Path) -> None:
            for flags in (
                f"--duration 1 --mixtures {count - 2}",
                "--mixtures 2 --fold 2 --subset dev-train-long",
            ):
                call(self.binary, "synth", *f"{DEMO} {flags}".split(), "--out", root)

        return self.made(f"files-{count}", make)

    def recording(self, seconds: int) -> Path:
        """A dataset of one recording at 48 kHz with up to six sources, and one of 42 s to fill a batch."""

        def make(root: Path) -> None:
            piece = self.synthesised("piece", "--duration 6 --polyphony 6 --mixtures 1")
            sound = np.repeat(soundfile.read(next(piece.rglob("*.wav")), dtype="int16")[0], 2, axis=0)
            rows = np.loadtxt(next(piece.glob("metadata_dev/*/*.csv")), int, delimiter=",")
            for folder in ("foa_dev/dev-train", "metadata_dev/dev-train"):
                (root / folder).mkdir(parents=True)
            for stem, pieces in [("fold3_room1_mix1", seconds // 6), ("fold3_room2_mix1", 7)]:
                with soundfile.SoundFile(root / f"foa_dev/dev-train/{stem}.wav", "w", RATE, 4) as file:
                    for _ in range(pieces):
                        file.write(sound)
                labels = np.tile(rows, (pieces, 1))
                labels[:, 0] += 60 * np.repeat(np.arange(pieces), len(rows))
                np.savetxt(root / f"metadata_dev/dev-train/{stem}.csv", labels, "%d", ",")

        return self.made(f"recording-{seconds}", make)

    def model(self) -> Path:
        words = f"train dst {DEMO} --batch 8 --steps 2".split()
        return self.made("model", lambda out: call(self.binary, *words, "--out", out))

    def fill(self, word: str, size: int, out: Path) -> str:
        """Replaces the names in braces."""
        values: dict[str, Callable[[], object]] = {
            "size": lambda: size,
            "out": lambda: out,
            "short_clips": lambda: self.clips(1200, 0.2),
            "long_clips": lambda: self.clips(12, 600),
            "clip_files": lambda: self.clips(size, 0.2),
            "files": lambda: self.files(size),
            "recording": lambda: self.recording(size),
            "hall": self.hall,
            "model": self.model,
        }
        return re.sub(r"{(\w+)}", lambda name: str(values[name[1]]()), word)


def calls(data: Path, seconds: int, out: Path) -> dict[str, Callable[[], object]]:
    wav, csv = (next(data.rglob(f"*room1_mix1.{kind}")) for kind in ("wav", "csv"))
    targets, frames, labels = seldgen.Targets(13), 10 * seconds, seldgen.read_labels(csv)
    audio, features = soundfile.read(wav, dtype="float32")[0].T, seldgen.features(wav)
    statistics, target = seldgen.statistics([features]), targets.encode(labels, frames)
    output = target.reshape(frames, 6, 4, 13)[:, :3, 1:].reshape(frames, -1)
    return {
        "features of a file": lambda: seldgen.features(wav),
        "features of an array": lambda: seldgen.features(audio, rate_hz=RATE),
        "statistics": lambda: seldgen.statistics([features]),
        "standardise": lambda: seldgen.standardise(features, statistics),
        "encode": lambda: targets.encode(labels, frames),
        "decode": lambda: targets.decode(output),
        "read_labels": lambda: seldgen.read_labels(csv),
        "write_labels": lambda: seldgen.write_labels(out / "labels.csv", labels),
        "score": lambda: seldgen.score(labels, labels),
        "swap": lambda: augment.swap(features, target, 5, targets),
        "swap_audio": lambda: augment.swap_audio(audio, labels, 5),
        "Pipeline": lambda: augment.Pipeline(targets, statistics)(features, target, 0),
    }


def wall_s(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def show(name: str, sizes: tuple[int, ...], seconds: list[float], **more: Any) -> None:
    growth = round(seconds[2] / (10 * max(seconds[1], 1e-3)), 2)
    rounded = [float(f"{each:.2g}") for each in seconds]
    print(json.dumps({"row": name, "sizes": sizes, "s": rounded, "growth": growth, **more}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seldgen", help="path of the binary")
    parser.add_argument("--only", type=re.compile, default="", help="a pattern for the names of rows")
    parser.add_argument("--inputs", type=Path, help="a folder that keeps the inputs for the next time")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        inputs, out = Inputs(args.seldgen, args.inputs or Path(scratch)), Path(scratch, "out")
        for name, sizes, words in ROWS:
            if not args.only.search(name):
                continue
            runs = []
            for size in sizes:
                command = [inputs.fill(word, size, out) for word in words.split()]
                runs.append(measure(args.seldgen, "--quiet", *command))
                shutil.rmtree(out, ignore_errors=True)
            show(name, sizes, [run.wall_s for run in runs], mib=[round(run.peak_mib) for run in runs])

        if args.only.search("Python"):
            times: dict[str, list[float]] = {}
            for seconds in SECONDS:
                for name, work in calls(inputs.recording(seconds), seconds, out).items():
                    times.setdefault(name, []).append(min(wall_s(work) for _ in range(2)))
            for name, own in times.items():
                show(f"Python, {name}", SECONDS, own)


if __name__ == "__main__":
    main()
