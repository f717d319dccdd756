"""A command's time and peak memory, by GNU `time`: a child of this process would inherit its peak."""

import subprocess
import time
from typing import NamedTuple


class Cost(NamedTuple):
    cpu_s: float
    wall_s: float
    peak_mib: float


def measure(*command: object) -> Cost:
    start = time.perf_counter()
    run = subprocess.run(["time", "-f", "%U %S %M", *map(str, command)], capture_output=True, text=True)
    wall_s = time.perf_counter() - start
    if run.returncode:
        raise SystemExit(f"{command} failed: {run.stderr}")
    user_s, system_s, peak_kib = map(float, run.stderr.splitlines()[-1].split())
    return Cost(user_s + system_s, wall_s, peak_kib / 1024)
