import pickle
import tracemalloc

import numpy as np
import pytest
from support import GOLDEN, command, read_csv, read_wav, write_wav

import seldgen

WAV = GOLDEN / "features/audio.wav"


@pytest.mark.parametrize("kind", ["logmel-iv", "logmel-gcc", "salsa-lite", "einv2"])
@pytest.mark.parametrize(("channels", "rate_hz"), [(4, 24_000), (4, 44_100), (32, 24_000)])
def test_features_are_the_commands_in_any_memory_order(kind, channels, rate_hz, tmp_path):
    write_wav(tmp_path / "a.wav", np.random.default_rng(0).uniform(-0.5, 0.5, (channels, 30_001)), rate_hz)
    command("features", tmp_path / "a.wav", "--kind", kind, "--out", tmp_path)
    expected, audio = np.load(tmp_path / "a.npy"), read_wav(tmp_path / "a.wav")
    np.testing.assert_array_equal(seldgen.features(tmp_path / "a.wav", kind), expected, strict=True)
    for form in [audio, audio.copy("C"), audio.astype(">f8"), np.repeat(audio, 2, 1)[:, ::2]]:
        np.testing.assert_array_equal(seldgen.features(form, kind, rate_hz=rate_hz), expected, strict=True)


def test_numpy_allocates_nothing_for_audio_or_features():
    synthesizer = seldgen.Synthesizer(rirs="builtin:shoebox:1", clips="builtin:demo")
    tracemalloc.start()
    features = seldgen.features(synthesizer[0].audio)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    assert np.shares_memory(seldgen.standardise(features, np.ones((2, 7, 64)), copy=False), features)
    peak_bytes = max(peak_bytes, tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    assert peak_bytes < features.nbytes / 5


@pytest.mark.parametrize(
    ("audio", "keys", "message"),
    [
        (np.zeros((2400, 4)), {}, r"has the shape \(2400, 4\), but must be \[channel, sample\]"),
        (np.zeros((2, 2400)), {}, "has 2 channels, but .* needs 4"),
        (np.zeros(2400), {}, r"as \[channel, sample\]"),
        (np.zeros((4, 100)), {}, "shorter than one frame"),
        (np.zeros((4, 2400), np.int16), {}, "must be floats"),
        (np.full((4, 2400), 9000.0), {}, "full scale is 1"),
        (np.full((4, 2400), np.nan), {}, "NaN"),
        (np.zeros((4, 2400)), {"rate_hz": 0}, "sample rate of 0"),
        (np.zeros((4, 2400)), {"kind": "mfcc"}, "kind: unknown variant `mfcc`, expected one of `logmel-iv`"),
    ],
)
def test_bad_audio_is_refused(audio, keys, message):
    with pytest.raises(ValueError, match=message):
        seldgen.features(audio, **keys)


def test_statistics_are_numpys():
    features = seldgen.features(WAV)
    statistics = seldgen.statistics(iter([features[:, :40], features[:, 40:]]))
    mean, deviation = features.mean(1, np.float64), features.std(1, np.float64)
    np.testing.assert_allclose(statistics, [mean, deviation], 1e-6)
    expected = (features - mean[:, None]) / deviation[:, None]
    np.testing.assert_allclose(seldgen.standardise(features, statistics), expected, 0, 1e-5)
    np.testing.assert_allclose(seldgen.standardise([features] * 2, statistics), [expected] * 2, 0, 1e-5)
    for bad in [
        [],
        [features, seldgen.features(WAV, "einv2")],
        [features.T],
        [features[:, :0]],
        [np.nan * features],
    ]:
        with pytest.raises(ValueError, match="features"):
            seldgen.statistics(bad)
    with pytest.raises(ValueError, match="deviations above 0"):
        seldgen.standardise(features, 0 * statistics)


@pytest.mark.parametrize(("form", "name"), [("accdoa", "accdoa"), ("multi-accdoa", "adpit")])
def test_targets_and_decoding_are_the_official_ones(form, name, tmp_path):
    targets = pickle.loads(pickle.dumps(seldgen.Targets(13, form)))
    target = targets.encode(read_csv(GOLDEN / "labels/labels.csv"), 23)
    official = np.load(GOLDEN / f"labels/target_{name}.npy")
    np.testing.assert_allclose(target, official.reshape(23, targets.width), 0, 1e-6)

    output = np.load(GOLDEN / "labels/decode_input.npy")[0, :, : targets.output_width]
    official = read_csv(GOLDEN / f"labels/decode_{form.replace('-', '_')}.csv")
    np.testing.assert_allclose(targets.decode(output), official, 0, 1e-6)
    assert set(targets.decode(output, [1, 1, 0.5] + 10 * [1])[:, 1]) == {2}
    seldgen.write_labels(tmp_path / "new/a.csv", targets.decode(output))
    np.testing.assert_allclose(read_csv(tmp_path / "new/a.csv"), official, 0, 1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda it: it.encode([[0, 2, 0, 0, 0]], 1), "has class 2, but there are 2 classes"),
        (lambda it: it.encode([[0, 0, 0, 0, 0], [0.5, 0, 0, 0, 0]], 1), "labels:2: .* whole number"),
        (lambda it: it.encode([[0, 0, 0, np.nan, 0]], 1), "labels:1: column 4 is `NaN`"),
        (lambda it: it.encode([[0, 0, 0]], 1), "has 3 columns"),
        (lambda it: it.encode([], 2**50), "frames is .* outside"),
        (lambda it: it.decode(np.zeros((5, 7))), "has 7 values in a frame, not 18"),
        (lambda it: it.decode(np.full((5, 18), np.nan)), "NaN"),
        (lambda it: it.decode(np.zeros((5, 18)), [0.5] * 3), "3 thresholds for 2 classes"),
        (lambda it: seldgen.Targets(0), "classes is 0"),
        (lambda it: seldgen.Targets(2, "adpit"), "unknown variant `adpit`"),
    ],
)
def test_bad_labels_and_outputs_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(seldgen.Targets(2))


def test_labels_are_written_back_byte_for_byte(dataset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in sorted(dataset.glob("metadata_dev/*/*.csv")):
        labels = seldgen.read_labels(path)
        np.testing.assert_array_equal(labels, read_csv(path), strict=True)
        seldgen.write_labels("copy.csv", labels)
        assert (tmp_path / "copy.csv").read_bytes() == path.read_bytes()
    seldgen.write_labels("copy.csv", [[3, 1, 0, 150, 10, 200]], stereo=True)
    assert (tmp_path / "copy.csv").read_text().splitlines()[1] == "3,1,0,30,200,0"
    (tmp_path / "copy.csv").write_text("0,1,0,30,10,0.25")
    seldgen.write_labels("copy.csv", seldgen.read_labels("copy.csv"))
    assert (tmp_path / "copy.csv").read_text() == "0,1,0,30,10,25\n"
    seldgen.write_labels("copy.csv", [])
    assert len(seldgen.read_labels("copy.csv")) == 0 and len(list(tmp_path.iterdir())) == 1


def test_labels_are_read_as_people_save_them(tmp_path):
    (tmp_path / "a.csv").write_text("\ufeffFrame;Class;Azimuth;Elevation\r\n\r\n2;1;10,5;-3\r\n", "utf-8")
    assert seldgen.read_labels(tmp_path / "a.csv").tolist() == [[2, 1, 0, 10.5, -3]]
    swapped = seldgen.read_labels(tmp_path / "a.csv", columns="frame,class,elevation,azimuth")
    assert swapped.tolist() == [[2, 1, 0, -3, 10.5]]
    with pytest.raises(FileNotFoundError, match="b.csv"):
        seldgen.read_labels(tmp_path / "b.csv")
