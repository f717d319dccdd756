"""The command, which the package is compared with. SELDGEN is its binary."""

import json
import os
import subprocess
import wave
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[3]
SELDGEN = Path(os.environ.get("SELDGEN", ROOT / "target/release/seldgen")).resolve()
GOLDEN = ROOT / "tests/data/golden"
TAU = ROOT / "tests/data/tau-layout/TAU-SRIR_DB"
BUILT_IN = {"rirs": "builtin:shoebox:2", "clips": "builtin:demo"}


def flags(**keys):
    return [f"--{key.replace('_', '-')}={value}" for key, value in keys.items()]


def command(*words):
    return json.loads(subprocess.check_output([SELDGEN, "--json", "--quiet", *map(str, words)]))


def refusal(*words):
    done = subprocess.run([SELDGEN, *map(str, words)], capture_output=True, text=True)
    assert done.returncode in (1, 2)
    return done.stderr.strip().removeprefix("error: ")


def read_wav(path):
    with wave.open(str(path)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2")
        return samples.reshape(-1, file.getnchannels()).T / np.float32(32768)


def write_wav(path, audio, rate_hz=24_000):
    with wave.open(str(path), "wb") as file:
        file.setparams((len(audio), 2, rate_hz, 0, "NONE", ""))
        file.writeframes(np.round(audio.T * 32768).astype("<i2").tobytes())


def read_csv(path, **options):
    return np.loadtxt(path, delimiter=",", ndmin=2, **options)


def write_large_bank(folder):
    """Responses of 20 s, which together are more than each process would keep a copy of."""
    folder.mkdir()
    rows = ["file,azimuth_deg,elevation_deg"]
    for azimuth in range(-180, 180, 18):
        response = np.zeros((4, 480_000))
        response[:, 100] = 0.5 * np.array([1, np.sin(np.radians(azimuth)), 0, np.cos(np.radians(azimuth))])
        response[0, -1] = 0.01
        write_wav(folder / f"{azimuth}.wav", response)
        rows.append(f"{azimuth}.wav,{azimuth},0")
    (folder / "positions.csv").write_text("\n".join(rows))
    return folder
