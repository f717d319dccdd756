"""`--slurm` against local runs. SELDGEN is the binary."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

SELDGEN = Path(os.environ.get("SELDGEN", Path(__file__).parents[2] / "target/release/seldgen")).resolve()
AWKWARD = 'it\'s a "test" of $(touch hacked) `touch hacked` 100%j é'
INPUTS = ["--rirs", "builtin:shoebox:2", "--clips", "builtin:demo"]

TABLE = """
data = ["mine", "extra"]
sets.extra.synth = "extra.toml"
batch = 4
model = { filters = 8, heads = 2, blocks = 1, pooled_bins = 8 }
schedule = { epochs = 400, shape = "constant" }

[[row]]
name = "plain"

[[row]]
name = "augmented"
augment = "dst"

[[row]]
name = "longer"
schedule.epochs = 410
continues = "plain"
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / AWKWARD).mkdir()
    monkeypatch.chdir(tmp_path / AWKWARD)
    yield
    assert not list(tmp_path.rglob("hacked"))


def seldgen(*words):
    return json.loads(subprocess.check_output([SELDGEN, "--json", "--quiet", *map(str, words)]))


def slurm(*words):
    return subprocess.check_output(words, text=True).strip()


def queue_and_logs():
    logs = (f"{log}:\n{log.read_text()[-600:]}" for log in Path().rglob("*.log"))
    return "\n".join([slurm("squeue", "--array"), *logs])


def wait(holds):
    deadline = time.monotonic() + 300
    while not holds():
        assert time.monotonic() < deadline, queue_and_logs()
        time.sleep(0.1)


def drain():
    wait(lambda: not slurm("squeue", "--noheader"))


def by_task(submission, key):
    return {task["task"]: task[key] for task in submission["tasks"]}


def submitted(submission):
    return [task for task, state in by_task(submission, "state").items() if state == "submitted"]


def release(submission):
    slurm("scontrol", "release", ",".join({job.split("_")[0] for job in by_task(submission, "job").values()}))


def contents(folder):
    files = {path.relative_to(folder): path for path in Path(folder).rglob("*") if path.is_file()}
    return {
        name: path.read_bytes() for name, path in files.items() if name.parts[0] not in ("slurm", "cache")
    }


def assert_same(ours, theirs):
    ours, theirs = contents(ours), contents(theirs)
    assert ours.keys() == theirs.keys()
    assert [name for name in ours if ours[name] != theirs[name]] == []


def table_command(table=TABLE):
    for fold, mixtures in [(1, 4), (4, 2)]:
        seldgen("synth", *INPUTS, "--duration=10", "--fold", fold, "--mixtures", mixtures, "--out", AWKWARD)
    Path("extra.toml").write_text('subset = "extra"\nduration = 10\nmixtures = 4\n')
    Path("my table.toml").write_text(table)
    return ["reproduce", "my table.toml", "--data", f"mine={AWKWARD}", *INPUTS]


def test_a_sharded_synthesis_is_the_local_one_and_only_what_is_missing_is_submitted():
    command = ["synth", *INPUTS, "--duration=10", "--mixtures=10", "--snr", "-3..3"]
    seldgen(*command, "--out", "local")
    command += ["--out", AWKWARD, "--slurm", "--shards=3"]
    first = seldgen(*command, "--", "--hold", "--time=10", "--comment", AWKWARD)
    assert submitted(first) == ["shard 0/3", "shard 1/3", "shard 2/3", "summary"]
    assert slurm("squeue", "--noheader", "--format=%l %k").splitlines() == 2 * [f"10:00 {AWKWARD}"]

    again = seldgen(*command)
    assert not again["arrays"] and by_task(again, "job") == by_task(first, "job")
    assert by_task(again, "state")["shard 1/3"] == "pending (JobHeldUser)"

    slurm("scancel", by_task(first, "job")["shard 1/3"])
    second = seldgen(*command)
    assert submitted(second) == ["shard 1/3", "summary"]
    release(second)
    drain()
    assert_same(AWKWARD, "local")
    assert "all were already there" in Path(by_task(second, "log")["summary"]).read_text()

    next(Path(AWKWARD).glob("foa_dev/*/*_mix*03_*.wav")).unlink()
    third = seldgen(*command)
    assert submitted(third) == ["shard 2/3", "summary"]
    assert by_task(third, "progress")["shard 2/3"] == "2 of 3 mixtures"
    drain()
    assert_same(AWKWARD, "local")
    assert seldgen(*command)["rendered"] == 0 and not slurm("squeue", "--noheader")


def test_a_table_is_the_local_one_after_a_requeue_a_time_warning_and_pre_emption():
    command = table_command()
    local = seldgen(*command, "--out", "local")
    command += ["--out", f"{AWKWARD} out", "--slurm", "--shards=2"]
    first = seldgen(*command, "--for-runs=--time=7", "--", "--time=9")
    assert [array["stage"] for array in first["arrays"]] == ["synthesis", "features", "runs", "runs", "table"]
    jobs, logs = by_task(first, "job"), {task: Path(log) for task, log in by_task(first, "log").items()}
    limits = [
        slurm("squeue", "--noheader", "--format=%l", f"--jobs={jobs[it]}")
        for it in ("plain, seed 0", "table")
    ]
    assert limits == ["7:00", "9:00"]

    job, log = jobs["plain, seed 0"], logs["plain, seed 0"]
    interruptions = [
        ["scontrol", "requeue", job],
        ["scancel", "--batch", "--signal=USR1", job],
        ["sbatch", "--partition=urgent", "--cpus-per-task=2", "--output=/dev/null", "--wrap=true"],
    ]
    for stops, interruption in enumerate(interruptions):

        def trains_again(stops=stops):
            attempts = log.read_text().split("row plain, seed 0")[1:] if log.exists() else []
            return len(attempts) > stops and "\nepoch" in attempts[-1]

        wait(trains_again)
        slurm(*interruption)
    assert not seldgen(*command)["arrays"]
    drain()

    saved = re.findall(r"stopped and saved after step (\d+)", log.read_text())
    assert len(saved) == 3 and saved == re.findall(r"going on from step (\d+)", log.read_text())
    assert_same(f"{AWKWARD} out", "local")
    last = seldgen(*command)
    assert last["rows"] == local["rows"] and last["trained"] == 0 and not slurm("squeue", "--noheader")


def test_a_failed_run_holds_up_no_other_and_is_submitted_again():
    table = TABLE.replace("400", "2").replace("410", "3").replace('augment = "dst"', "schedule.rate = 1e30")
    command = [*table_command(table), "--out", "out", "--slurm", "--seeds=2"]
    first = seldgen(*command)
    drain()
    assert "lacks 2 runs" in Path(by_task(first, "log")["table"]).read_text()
    assert [len(row["runs"]) for row in json.loads(Path("out/my table.json").read_text())["rows"]] == [
        2,
        0,
        2,
    ]

    second = seldgen(*command, "--", "--hold")
    assert submitted(second) == ["augmented, seed 0", "augmented, seed 1", "table"]
    assert by_task(second, "progress")["longer, seed 1"].startswith("SELD ")
    assert by_task(second, "earlier")["augmented, seed 1"].endswith(
        f"failed: see {by_task(first, 'log')['augmented, seed 1']}"
    )
    slurm("scancel", "--partition=usual")
    drain()


def test_rows_that_are_added_meanwhile_share_the_queue_and_wait_for_no_other_rows_set():
    table = TABLE.replace("400", "2").replace("410", "3").replace('data = ["mine", "extra"]', 'data = "mine"')
    command = table_command(table.replace('augment = "dst"', 'extra_data = "extra"'))
    first = seldgen(*command, "--out", "out", "--slurm", "--rows=augmented", "--", "--hold")
    Path("link").symlink_to("out")
    second = seldgen(*command, "--out", "link", "--slurm")
    assert submitted(second) == ["logmel-iv of mine", "plain, seed 0", "longer, seed 0", "table"]
    wait(lambda: not slurm("squeue", "--noheader", f"--jobs={by_task(second, 'job')['longer, seed 0']}"))
    release(first)
    drain()
    assert [len(row["runs"]) for row in json.loads(Path("out/my table.json").read_text())["rows"]] == [
        1,
        1,
        1,
    ]


def test_what_sbatch_refuses_is_told_and_the_command_goes_on_from_there():
    command = [*table_command(TABLE.replace("400", "2").replace("410", "3")), "--out", "out", "--slurm"]
    refused = subprocess.run(
        [SELDGEN, *command, "--for-runs=--partition=none", "--", "--hold"], capture_output=True
    )
    assert refused.returncode == 1 and b"invalid partition" in refused.stderr
    second = seldgen(*command)
    assert submitted(second) == ["plain, seed 0", "augmented, seed 0", "longer, seed 0", "table"]

    # Without its data nothing can run, and nothing may be left waiting for ever.
    slurm("scancel", by_task(second, "job")["shard 0/1"])
    drain()
    assert not Path("out/runs").exists()
