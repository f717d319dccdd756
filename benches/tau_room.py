#!/usr/bin/env python3
"""`seldgen synth` on generated rooms of TAU-SRIR's full size, against h5py and SciPy.

A room is 2 x 9 arrays of 360 responses of 7200 taps, f64, deflated as MATLAB does it (1.4 GB on disk).
The yardstick is h5py's time to read those arrays plus a quarter of SciPy's time to render the same events.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

import timing  # noqa: F401  # first, so that it can limit the numeric libraries to one thread

# isort: split
import h5py
import numpy as np
from peak import measure
from scipy.io import savemat
from synth import TAPS, render, write_clips

ROOM_NUMBERS = (1, 2, 3, 4, 5, 6, 8, 9, 10)
RADII_M, HEIGHTS_M = (2.5, 5.0), [0.4 + 0.2 * step for step in range(9)]


def directions(radius_m: float, height_m: float) -> np.ndarray:
    """Returns [position, xyz] for one circle."""
    azimuth = np.radians(np.arange(360))
    xyz = np.stack([radius_m * np.cos(azimuth), radius_m * np.sin(azimuth), np.full(360, height_m - 1.2)], 1)
    return xyz / np.linalg.norm(xyz, axis=1, keepdims=True)


def write_metadata(folder: Path) -> None:
    grid = np.empty((len(RADII_M), len(HEIGHTS_M)), [("doa_xyz", object)])
    for trajectory, height in np.ndindex(grid.shape):
        grid[trajectory, height] = (directions(RADII_M[trajectory], HEIGHTS_M[height]),)
    rooms = np.empty((9, 1), [("rirs", object)])
    measinfo = np.empty((9, 1), [(f"field{index}", object) for index in range(8)])
    for room in range(9):
        rooms[room, 0] = (grid,)
        measinfo[room, 0] = (0, 0, 0, 0, 0, HEIGHTS_M, np.array(RADII_M), np.array([0, 0, 1.2]))
    savemat(folder / "rirdata.mat", {"rirdata": {"fs": 24000, "room": rooms}})
    savemat(folder / "measinfo.mat", {"measinfo": measinfo})


def write_room(path: Path, rng: np.random.Generator) -> None:
    decay = 0.004 * np.exp(-np.arange(TAPS) / 1200) * np.sqrt([[1.0], [1 / 3], [1 / 3], [1 / 3]])
    with h5py.File(path, "w", userblock_size=512) as file:
        references = file.create_dataset("rirs/foa", (len(HEIGHTS_M), len(RADII_M)), h5py.ref_dtype)
        for height, trajectory in np.ndindex(references.shape):
            x, y, z = directions(RADII_M[trajectory], HEIGHTS_M[height]).T
            taps = rng.standard_normal((360, 4, TAPS)) * decay
            taps[:, :, 175] = 0.4 * np.stack([np.ones(360), y, z, x], 1)
            name = f"#refs#/{trajectory}{height}"
            array = file.create_dataset(name, data=taps, chunks=(360, 4, 5), compression=3)
            references[height, trajectory] = array.ref


def time_h5py(path: Path) -> tuple[float, np.ndarray]:
    """Returns the CPU seconds to read every array, and the last of them."""
    start = time.process_time()
    with h5py.File(path) as file:
        for reference in file["rirs/foa"][()].flat:
            taps = file[reference][()]
    return time.process_time() - start, taps.astype(np.float32)


def run(seldgen: str, work: Path, out: str, *words: object) -> dict[str, float]:
    command = [seldgen, "synth", "--rirs", work / "tau", "--clips", work / "clips", "--out", work / out, "-q"]
    cpu_s, wall_s, peak_mib = measure(*command, *words)
    return {"cpu_s": round(cpu_s, 2), "wall_s": round(wall_s, 2), "peak_gib": round(peak_mib / 1024, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seldgen", help="path of the binary")
    parser.add_argument("--keep", type=Path, help="a folder in which the generated room is kept between runs")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=args.keep) as scratch:
        work, rng = Path(scratch), np.random.default_rng(0)
        library = write_clips(work / "clips", rng)
        room = (args.keep or work).resolve() / "room.mat"
        if not room.exists():
            write_room(room, rng)
        (work / "tau").mkdir()
        write_metadata(work / "tau")
        for number in ROOM_NUMBERS:
            os.link(room, work / f"tau/rirs_{number:02}_room{number}.mat")

        h5py_s, bank = time_h5py(room)
        for rooms, words in ((1, ["--rooms", 1]), (9, [])):
            ours = run(args.seldgen, work, f"rooms{rooms}", "--mixtures", 40, "--threads", 1, *words)
            start = time.process_time()
            for labels in (work / f"rooms{rooms}").glob("metadata_dev/*/*.csv"):
                render(labels, library, bank, work / "scipy.wav")
            limit_s = rooms * h5py_s + (time.process_time() - start) / 4
            print(json.dumps({"rooms": rooms, "threads": 1, **ours, "yardstick_cpu_s": round(limit_s, 2)}))
            ours = run(args.seldgen, work, f"both{rooms}", "--mixtures", 40, "--threads", 2, *words)
            print(json.dumps({"rooms": rooms, "threads": 2, **ours}))
        longer = run(args.seldgen, work, "longer", "--mixtures", 400, "--threads", 2, "--rooms", 1)
        print(json.dumps({"rooms": 1, "threads": 2, "mixtures": 400, **longer}))


if __name__ == "__main__":
    main()
