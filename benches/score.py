#!/usr/bin/env python3
"""Scoring 80 generated one-minute files with intervals, beside only reading them."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

FILES, FRAMES, LAYERS = 80, 600, 2


def write_pair(work: Path, name: str, rng: np.random.Generator) -> None:
    """Two layers of events, and predictions with misses, confusions and errors of direction."""
    references, predictions = [], []
    for frame in range(FRAMES):
        if frame % 30 == 0:
            events = rng.integers([0, -180, -40, 100], [13, 180, 40, 500], (LAYERS, 4))
        for source, (kind, azimuth, elevation, distance_cm) in enumerate(events):
            references.append(f"{frame},{kind},{source},{azimuth},{elevation},{distance_cm}\n")
            turn, tilt = np.radians(rng.normal([azimuth, elevation], 12))
            x, y, z = np.cos(turn) * np.cos(tilt), np.sin(turn) * np.cos(tilt), np.sin(tilt)
            found = kind if rng.random() < 0.9 else rng.integers(13)
            if rng.random() < 0.85:
                predictions.append(
                    f"{frame},{found},0,{x},{y},{z},{distance_cm / 100 * rng.uniform(0.5, 2)}\n"
                )
    for folder, rows in (("ref", references), ("pred", predictions)):
        (work / folder).mkdir(exist_ok=True)
        (work / folder / name).write_text("".join(rows))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        work, rng = Path(scratch), np.random.default_rng(0)
        for number in range(FILES):
            write_pair(work, f"fold4_room1_mix{number:03}.csv", rng)
        command = "cargo run --quiet --release --example score_speed".split()
        subprocess.run([*command, work / "ref", work / "pred"], check=True)


if __name__ == "__main__":
    main()
