import hashlib
import json
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest
import torch
from support import BUILT_IN, ROOT, command, flags, read_csv
from torch.utils.data import DataLoader, DistributedSampler

import seldgen
from seldgen.torch import FreshDataset, StoredDataset

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")

UNCHANGED = np.stack([np.zeros((7, 64)), np.ones((7, 64))])
ON_EXAMPLES = {"channel_swap": {"probability": 1}, "frameshift": {"probability": 1}}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "seldgen"


def digests(batches):
    return [
        hashlib.sha256(features.numpy().tobytes() + target.numpy().tobytes()).hexdigest()
        for batch in batches
        for features, target in zip(*batch, strict=True)
    ]


def statistics_in(run):
    stored = (run / "model.safetensors").read_bytes()
    header = json.loads(stored[8:][: int.from_bytes(stored[:8], "little")])
    return np.float32(json.loads(header["__metadata__"]["seldgen"])["statistics"]).reshape(2, 7, 64)


def test_stored_examples_are_chunks_of_the_commands_features(dataset, tmp_path):
    command("features", dataset, "--out", tmp_path / "features")
    data = StoredDataset(dataset, "test", form="accdoa")
    paths = sorted(dataset.glob("metadata_dev/dev-test-synth/*.csv"))
    assert len(data) == 2 * len(paths)
    for index, (path, whole) in enumerate(zip(paths, data.recordings(), strict=True)):
        features = seldgen.standardise(np.load(tmp_path / f"features/{path.stem}.npy"), data.statistics)
        target = data.targets.encode(read_csv(path), 120)
        np.testing.assert_array_equal(data[2 * index + 1][0], features[:, 250:500])
        np.testing.assert_array_equal(data[2 * index + 1][1], target[50:100])
        assert (whole.name, whole.frames, len(whole.chunks)) == (path.stem, 120, 3)
        np.testing.assert_array_equal(np.concatenate(whole.chunks.numpy(), 1)[:, :600], features)
        np.testing.assert_array_equal(whole.labels, read_csv(path))


def test_roles_statistics_and_cache_are_the_trainers(dataset, tmp_path, cache):
    roles = {role: StoredDataset(dataset, role) for role in ("train", "validation", "test")}
    cached = {path: path.stat().st_mtime_ns for path in cache.rglob("*.npy")}
    run = command("train", "dst", *flags(data=dataset, cache=cache, batch=2, steps=1, out=tmp_path / "run"))
    assert cached == {path: path.stat().st_mtime_ns for path in cache.rglob("*.npy")}
    names = [it.name for data in roles.values() for it in data.recordings()]
    assert len(set(names)) == len(names) == 13
    assert {it["role"]: 2 * it["files"] for it in run["parts"]} == {key: len(it) for key, it in roles.items()}
    for data in roles.values():
        np.testing.assert_array_equal(data.statistics, statistics_in(tmp_path / "run"))


def test_fresh_examples_are_chunks_of_the_trainers_mixtures(tmp_path):
    keys = {"rirs": "builtin:shoebox:1", "clips": "builtin:demo", "seed": 5}
    command("train", "dst", *flags(**keys, batch=2, steps=1, out=tmp_path))
    data = FreshDataset(**keys, length=4, duration=10)
    np.testing.assert_array_equal(data.statistics, statistics_in(tmp_path))
    data.set_epoch(3)
    mixture = seldgen.Synthesizer(**keys, subset="fresh", duration=10)[7]
    features = seldgen.standardise(seldgen.features(mixture.audio), data.statistics)
    np.testing.assert_array_equal(data[-1][0], features[:, 250:])
    np.testing.assert_array_equal(data[-1][1], data.targets.encode(mixture.labels, 100)[50:])

    data, mixture = FreshDataset(**keys), seldgen.Synthesizer(**keys, subset="fresh", duration=6)[7]
    features = seldgen.standardise(seldgen.features(mixture.audio), data.statistics)
    np.testing.assert_array_equal(data[7][0], features[:, 50:])
    np.testing.assert_array_equal(data[7][1], data.targets.encode(mixture.labels, 60)[10:])


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.parametrize("is_fresh", [True, False])
def test_no_two_workers_ranks_or_epochs_draw_the_same_example(method, is_fresh, dataset):
    keys = {"augment": ON_EXAMPLES, "statistics": UNCHANGED}
    data = (
        FreshDataset(**BUILT_IN, length=18, **keys)
        if is_fresh
        else StoredDataset(dataset, crops="random", **keys)
    )
    drawn = {0: [], 1: []}
    for rank in range(2):
        sampler = DistributedSampler(data, num_replicas=2, rank=rank)
        workers = {"num_workers": 2, "multiprocessing_context": method, "persistent_workers": True}
        loader = DataLoader(data, batch_size=2, sampler=sampler, **workers)
        for epoch, own in drawn.items():
            data.set_epoch(epoch)
            sampler.set_epoch(epoch)
            own.extend(digests(loader))
    assert len(set(drawn[0] + drawn[1])) == 2 * len(data) == 36
    for epoch, own in drawn.items():
        data.set_epoch(epoch)
        assert sorted(own) == sorted(digests(DataLoader(data, batch_size=5)))


def test_a_loaders_batches_are_mixed_up(dataset):
    plain, mixed = (
        StoredDataset(dataset, augment={"mixup": {"probability": it, "alpha": 5}}) for it in (0, 1)
    )
    (features, targets), (mixed_features, mixed_targets) = (
        next(iter(DataLoader(it, 8))) for it in (plain, mixed)
    )
    assert not torch.equal(features, mixed_features)
    torch.testing.assert_close(features[:, 4:].sum(0), mixed_features[:, 4:].sum(0), rtol=0, atol=1e-4)
    torch.testing.assert_close(targets.sum(0), mixed_targets.sum(0))


@pytest.mark.parametrize(("kind", "shape"), [("logmel-gcc", (10, 100, 64)), ("einv2", (7, 160, 128))])
def test_other_features_and_lengths_and_a_pickle_that_keeps_its_epoch(kind, shape, tmp_path, monkeypatch):
    data = FreshDataset(clips="builtin:demo", simulated_rooms=1, kind=kind, frames=20, form="trackwise")
    data.set_epoch(2)
    monkeypatch.chdir(tmp_path)
    copy = pickle.loads(pickle.dumps(data))
    assert data[3][0].shape == shape and data[3][1].shape == (20, data.targets.width)
    torch.testing.assert_close(copy[3], data[3], rtol=0, atol=0)


def test_test_recordings_may_be_shorter_than_an_example(dataset):
    data = StoredDataset(dataset, "test", frames=200)
    assert len(data) == 0 and [len(it.chunks) for it in data.recordings()] == [1, 1, 1]


def test_passes_without_set_epoch_get_a_notice():
    data = FreshDataset(**BUILT_IN, length=4, statistics=UNCHANGED)
    list(DataLoader(data, 2))
    with pytest.warns(seldgen.Notice, match="set_epoch"):
        list(DataLoader(data, 2))


def test_bad_input_is_refused(dataset, tmp_path):
    command("synth", *flags(**BUILT_IN, duration=6, fold=4, mixtures=1, out=tmp_path / "test"))
    for make, message in [
        (lambda: FreshDataset(**BUILT_IN, split="test"), "never use test clips"),
        (lambda: FreshDataset(**BUILT_IN, fold=4), "fold cannot be set"),
        (lambda: FreshDataset(**BUILT_IN, duration=2), "at least an example's 5 s"),
        (lambda: FreshDataset(**BUILT_IN, statistics=UNCHANGED[:, :4]), "statistics of logmel-iv"),
        (lambda: StoredDataset(dataset, "validation", validation_share=0), "has the role `validation`"),
        (lambda: StoredDataset(tmp_path / "test", "test"), "give the `statistics` of the training data"),
        (lambda: StoredDataset(dataset, classes="a,b"), "the data records the classes"),
        (lambda: StoredDataset([dataset, dataset]), "the same recording"),
        (lambda: StoredDataset(dataset, frames=0), "frames is 0"),
    ]:
        with pytest.raises(ValueError, match=message):
            make()
    with pytest.raises(IndexError):
        StoredDataset(dataset)[18]


def test_the_example_learns(monkeypatch):
    # On a busy machine, PyTorch's threads spend their time waiting for each other.
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    words = [sys.executable, ROOT / "crates/python/examples/train_on_fresh.py", "--epochs", "4"]
    printed = subprocess.check_output(words, text=True)
    assert float(re.search(r"SELD (\S+)", printed)[1]) < 0.8
