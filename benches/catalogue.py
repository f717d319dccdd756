#!/usr/bin/env python3
"""`seldgen synth` on a generated FSD50K of 50,000 rows and files: the time, and the files it reads."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

ROWS = 50_000
LABELS = [
    '"Knock,Door","/m/07r4wb8,/m/02dgv"',
    '"Piano,Musical_instrument,Music","/m/05r5c,/m/04szw,/m/04rlf"',
    '"Laughter,Human_voice","/m/01j3sz,/m/09l8g"',
    '"Bark,Dog,Animal","/m/05tny_,/m/0bt9lr,/m/0jbk"',
]


def write_download(root: Path) -> list[Path]:
    for folder in ("ground_truth", "metadata", "dev_audio"):
        (root / f"FSD50K.{folder}").mkdir(parents=True)
    rows = [f"{name},{LABELS[name % len(LABELS)]},train" for name in range(ROWS)]
    (root / "FSD50K.ground_truth/dev.csv").write_text("\n".join(["fname,labels,mids,split", *rows]))
    info = {"title": "A sound", "description": "word " * 60, "tags": ["tag"] * 8, "license": "CC0"}
    (root / "FSD50K.metadata/dev_clips_info_FSD50K.json").write_text(
        json.dumps(dict.fromkeys(range(ROWS), info))
    )
    soundfile.write(
        root / "clip.wav", 0.1 * np.random.default_rng(0).standard_normal(5 * 8000), 8000, "PCM_U8"
    )
    content = (root / "clip.wav").read_bytes()
    clips = [root / f"FSD50K.dev_audio/{name}.wav" for name in range(ROWS)]
    for clip in clips:
        clip.write_bytes(content)
        # Reading a file moves its access time on from here.
        os.utime(clip, (0, 1))
    return clips


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seldgen", help="path of the binary")
    seldgen = parser.parse_args().seldgen

    with tempfile.TemporaryDirectory() as scratch:
        root, out = Path(scratch, "FSD50K"), Path(scratch, "out")
        clips = write_download(root)
        os.sync()
        command = [seldgen, "synth", "-q", "--rirs", "builtin:shoebox", "--clips", root, "--out", out]
        seconds = []
        for words in (["--dry-run"], []):
            start = time.perf_counter()
            subprocess.run([*command, *words], check=True)
            seconds.append(round(time.perf_counter() - start, 2))
        used = len((out / "seldgen/dev-train-synth/credits.csv").read_text().splitlines()) - 1
        read = sum(clip.stat().st_atime > 0 for clip in clips)
        print(json.dumps({"dry_run_s": seconds[0], "ten_mixtures_s": seconds[1], "used": used, "read": read}))


if __name__ == "__main__":
    main()
