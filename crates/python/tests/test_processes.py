import doctest
import hashlib
import multiprocessing
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from support import BUILT_IN, write_large_bank

import seldgen

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")


def digest(synthesizer, index):
    return hashlib.sha256(seldgen.features(synthesizer[index].audio)).hexdigest()


def in_forked_child(holds):
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(0 if holds() else 1))
    child.start()
    child.join(60)
    child.kill()
    return child.exitcode == 0


@pytest.fixture
def threads():
    yield seldgen.set_threads
    seldgen.set_threads(None)


def test_a_fork_after_parallel_work_works_in_parallel_too(threads):
    threads(4)
    synthesizer = seldgen.Synthesizer(**BUILT_IN, duration=30)
    expected = digest(synthesizer, 0)
    assert in_forked_child(
        lambda: digest(synthesizer, 0) == expected and len(os.listdir("/proc/self/task")) == 5
    )
    threads(1)
    assert digest(synthesizer, 0) == expected
    with pytest.raises(ValueError, match="threads is 0"):
        threads(0)


def test_a_fork_while_other_threads_work_inherits_no_lock():
    # Each new synthesizer makes its clips and responses under locks, and the child asks for the same ones.
    current, stop = [seldgen.Synthesizer(**BUILT_IN, duration=20)], threading.Event()
    expected = digest(current[0], 0)

    def work():
        while not stop.is_set():
            current[0] = seldgen.Synthesizer(**BUILT_IN, duration=20)
            current[0][0]

    worker = threading.Thread(target=work)
    worker.start()
    try:
        assert all(in_forked_child(lambda: digest(current[0], 0) == expected) for _ in range(15))
    finally:
        stop.set()
        worker.join()


def test_other_threads_run_during_a_call():
    audio, ticks, stop = np.zeros((4, 24_000 * 120), np.float32), [0], threading.Event()

    def tick():
        while not stop.wait(0.0002):
            ticks[0] += 1

    # With so long an interval, only a call that lets go of the GIL lets the other thread run.
    interval, ticker = sys.getswitchinterval(), threading.Thread(target=tick)
    sys.setswitchinterval(100)
    ticker.start()
    before = ticks[0]
    seldgen.features(audio)
    during = ticks[0] - before
    stop.set()
    ticker.join()
    sys.setswitchinterval(interval)
    assert during > 0


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_share_one_copy_of_a_large_bank_and_leave_none(method, tmp_path, monkeypatch):
    rirs, scratch = write_large_bank(tmp_path / "rirs"), tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    keys = {"rirs": rirs, "clips": "builtin:demo", "duration": 5, "moving": 0, "no_distance": True}
    synthesizer = seldgen.Synthesizer(**keys)
    with multiprocessing.get_context(method).Pool(2) as pool:
        found = pool.starmap(digest, [(synthesizer, index) for index in range(4)])
        (folder,) = scratch.glob(".partial-*")
        assert sum(path.stat().st_size for path in folder.rglob("*")) > 7_000_000
    pool.join()
    alone = seldgen.Synthesizer(**keys)
    assert found == [digest(alone, index) for index in range(4)]
    del synthesizer, alone
    assert not list(scratch.glob(".partial-*"))


def test_the_package_needs_no_torch():
    script = "import sys; sys.modules['torch'] = None; import seldgen; print(seldgen.Targets(1).width)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "24\n"


@pytest.mark.parametrize("module", [seldgen._features, seldgen._score, seldgen._synthesizer])
def test_the_docstrings_examples_hold(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed
