import pickle

import numpy as np
import pytest
from support import BUILT_IN, command, read_csv, read_wav

import seldgen
from seldgen import augment

TARGETS = seldgen.Targets(13)


@pytest.fixture(scope="module")
def batch():
    mixtures = list(seldgen.Synthesizer(**BUILT_IN, duration=5, mixtures=4))
    features = np.stack([seldgen.features(it.audio) for it in mixtures])
    targets = np.stack([TARGETS.encode(it.labels, 50) for it in mixtures])
    features.flags.writeable = targets.flags.writeable = False
    return features, targets


def test_swaps_are_the_commands_on_audio_and_on_features(dataset, tmp_path):
    command("augment", dataset, "--swaps", 16, "--out", tmp_path)
    path = min(dataset.glob("foa_dev/dev-train-synth/*.wav"))
    audio, labels = read_wav(path), read_csv(next(dataset.rglob(f"metadata_dev/*/{path.stem}.csv")))
    example = seldgen.features(audio), TARGETS.encode(labels, 120)
    for number in range(1, 16):
        wav, csv = (next(tmp_path.rglob(f"{path.stem}_swap{number:02}.{it}")) for it in ("wav", "csv"))
        swapped_audio, swapped_labels = augment.swap_audio(audio, labels, number)
        np.testing.assert_array_equal(swapped_audio, read_wav(wav))
        np.testing.assert_array_equal(swapped_labels, read_csv(csv))
        features, target = augment.swap(*example, number, TARGETS)
        np.testing.assert_allclose(features, seldgen.features(wav), 0, 1e-2)
        np.testing.assert_allclose(target, TARGETS.encode(swapped_labels, 120), 0, 1e-6)


def test_shifts_and_masks_are_numpys(batch):
    features, target = batch[0][0], batch[1][0]
    shifted = augment.shift_frames(features, target, -7)
    np.testing.assert_equal(shifted, (np.roll(features, -35, 1), np.roll(target, -7, 0)))
    np.testing.assert_equal([it[0] for it in augment.shift_frames(*batch, -7)], shifted)
    reflected = np.pad(features, [(0, 0), (0, 0), (3, 0)], "reflect")[..., :64]
    np.testing.assert_equal(augment.shift_bins(features, target, 3), (reflected, target))

    masked = features.copy(), target.copy()
    masked[0][:, 50:75], masked[1][10:15] = features.min(), 0
    np.testing.assert_equal(augment.mask_frames(features, target, 10, 15), masked)
    masked = features.copy(), target
    masked[0][..., 4:9] = features.min()
    np.testing.assert_equal(augment.mask_bins(features, target, 4, 9), masked)


def test_mixing_adds_amplitudes_and_keeps_the_larger_shares_labels(batch):
    (features, targets), partners = batch, np.array([1, 2, 3, 0])
    mixed, mixed_targets = augment.mix(features, targets, partners, 0.3)
    amplitudes = 10 ** (features[:, :4] / 20)
    np.testing.assert_allclose(
        mixed[:, :4], 20 * np.log10(0.3 * amplitudes + 0.7 * amplitudes[partners]), 0, 1e-3
    )
    np.testing.assert_allclose(mixed[:, 4:], 0.3 * features[:, 4:] + 0.7 * features[partners, 4:], 0, 1e-6)
    np.testing.assert_array_equal(mixed_targets, targets[partners])


def test_arrays_change_in_place_only_when_asked(batch):
    own = [it.copy() for it in batch]
    expected = augment.shift_frames(*own, 1)
    np.testing.assert_equal(own, batch)
    changed = augment.shift_frames(*own, 1, copy=False)
    assert changed[0] is own[0] and changed[1] is own[1]
    np.testing.assert_equal(own, expected)
    np.testing.assert_equal(augment.shift_frames(*batch, 1, copy=False), expected)


def test_a_pipeline_follows_its_seed_and_its_tables(batch):
    statistics = seldgen.statistics(batch[0])
    pipeline = augment.Pipeline(TARGETS, statistics)
    np.testing.assert_equal(pipeline(*batch, (1, 2)), pickle.loads(pickle.dumps(pipeline))(*batch, [1, 2]))
    assert len({pipeline(*batch, seed)[0].tobytes() for seed in [1, 2, (1, 2), (2, 1), (2**63 + 5, 1)]}) == 5

    swapping = augment.Pipeline(TARGETS, statistics, {"channel_swap": {"probability": 1}})
    swaps = [augment.swap(batch[0][0], batch[1][0], number, TARGETS) for number in range(16)]
    expected = {seldgen.standardise(features, statistics).tobytes() + it.tobytes() for features, it in swaps}
    drawn = [swapping(batch[0][0], batch[1][0], seed) for seed in range(150)]
    assert {features.tobytes() + target.tobytes() for features, target in drawn} == expected


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, y: augment.swap(x, y, 16, TARGETS), "number is 16, outside 0 to 15"),
        (lambda x, y: augment.swap(x, y, 1, seldgen.Targets(13, "accdoa")), "have the shapes"),
        (lambda x, y: augment.swap_audio(np.zeros((4, 9)), [], 8, "mic"), "outside 0 to 7"),
        (lambda x, y: augment.swap_audio(np.zeros((9, 4)), [], 1), "4 channels"),
        (lambda x, y: augment.shift_frames(x[:, :, 1:], y, 1), "have the shapes"),
        (lambda x, y: augment.shift_frames(x, y[0], 1), "4 examples, but 1 targets"),
        (lambda x, y: augment.shift_frames(x, y[..., :0], 1), "have the shapes"),
        (lambda x, y: augment.mask_frames(x, y, 10, 51), "stop is 51, outside 10 to 50"),
        (lambda x, y: augment.mask_bins(x, y, -1, 3), "start is -1"),
        (lambda x, y: augment.shift_bins(x, y, 64), "bins is 64, outside -63 to 63"),
        (lambda x, y: augment.mix(x, y, [0, 0, 1, 2], 0.5), "each of the 4 examples once"),
        (lambda x, y: augment.mix(x, y, range(4), 2), "ratio is 2"),
        (lambda x, y: augment.Pipeline(TARGETS, kind="einv2")(x, y, 0), "the pipeline is for einv2"),
        (lambda x, y: augment.Pipeline(TARGETS, augment="all"), 'not "dst", "none" or a table'),
        (lambda x, y: augment.Pipeline(TARGETS, augment={"mixup": {"probability": 2}}), "mixup.probability"),
    ],
)
def test_bad_arguments_are_refused(call, message, batch):
    with pytest.raises(ValueError, match=message):
        call(*batch)
