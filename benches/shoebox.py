#!/usr/bin/env python3
"""Simulated responses against pyroomacoustics: the same rooms, length and four channels, on one thread.

pyroomacoustics gets the cheapest case, four omnidirectional microphones and one band of absorption, and
the faster of its two ways to reach the length: image sources alone, or three orders and ray tracing.
"""

import csv
import json
import subprocess
import time

import timing  # noqa: F401  # first, so that it can limit the numeric libraries to one thread

# isort: split
import numpy as np
import pyroomacoustics as pra


def time_response(size_m: np.ndarray, rt60_s: float, taps: int, rays: bool) -> float:
    """Returns the least CPU time of three runs."""
    absorption, _ = pra.inverse_sabine(rt60_s, size_m)
    # The lowest order whose images fill the same length.
    _, order = pra.inverse_sabine(taps / 24_000, size_m)
    seconds = []
    for _ in range(3):
        start = time.process_time()
        material = pra.Material(absorption)
        room = pra.ShoeBox(
            size_m, fs=24_000, materials=material, max_order=3 if rays else order, ray_tracing=rays
        )
        if rays:
            room.set_ray_tracing(time_thres=taps / 24_000)
        room.add_source(0.75 * size_m)
        room.add_microphone_array((0.4 * size_m + 0.03 * np.eye(4, 3)).T)
        room.compute_rir()
        seconds.append(time.process_time() - start)
    return min(seconds)


def main() -> None:
    pra.constants.set("num_threads", 1)
    command = "cargo run --quiet --release --example shoebox_speed".split()
    for row in csv.DictReader(subprocess.check_output(command, text=True).splitlines()):
        size_m = np.array([float(row[key]) for key in ("length_m", "width_m", "height_m")])
        theirs = min(
            time_response(size_m, float(row["rt60_s"]), int(row["taps"]), rays) for rays in (False, True)
        )
        ours = float(row.pop("seconds"))
        times = {"pyroomacoustics_ms": round(1000 * theirs, 1), "seldgen_ms": round(1000 * ours, 3)}
        print(json.dumps({**row, **times, "speedup": round(theirs / ours)}), flush=True)


if __name__ == "__main__":
    main()
