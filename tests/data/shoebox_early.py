#!/usr/bin/env python3
"""Writes shoebox_early.csv: the first 30 ms of one room's FOA response, as pyroomacoustics computes it."""

from pathlib import Path

import numpy as np
import pyroomacoustics as pra
from pyroomacoustics.directivities import DirectionVector, FigureEight, Omnidirectional

SIZE_M, MICROPHONE_M, SOURCE_M = np.array([6.0, 4.5, 2.8]), [2.1, 1.7, 1.3], [4.0, 3.1, 1.7]
BANDS_HZ = [125, 250, 500, 1000, 2000, 4000, 8000]
RT60_S = np.array([0.6, 0.55, 0.5, 0.4, 0.33, 0.27, 0.2])

# Eyring's formula.
surface_m2 = 2 * (SIZE_M * np.roll(SIZE_M, 1)).sum()
absorption = 1 - np.exp(-24 * np.log(10) * SIZE_M.prod() / (343 * surface_m2 * RT60_S))
material = pra.Material({"coeffs": list(absorption), "center_freqs": BANDS_HZ})

pra.constants.set("c", 343.0)
pra.constants.set("rir_hpf_enable", False)
room = pra.ShoeBox(SIZE_M, fs=24_000, materials=material, max_order=8)
room.add_source(SOURCE_M)
dipoles = [FigureEight(DirectionVector(*angles)) for angles in ((90, 90), (0, 0), (0, 90))]
room.add_microphone_array(np.array([MICROPHONE_M] * 4).T, directivity=[Omnidirectional(), *dipoles])
room.compute_rir()

latency = pra.constants.get("frac_delay_length") // 2
early = np.stack([channel[0][latency : latency + 720] for channel in room.rir], 1)
np.savetxt(Path(__file__).with_suffix(".csv"), early, "%.5f", ",", header="w,y,z,x", comments="")
