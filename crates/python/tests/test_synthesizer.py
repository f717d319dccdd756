import json
import pickle

import numpy as np
import pytest
from support import BUILT_IN, TAU, command, flags, read_csv, read_wav, refusal, write_wav

import seldgen

ONE_STEP = 1 / 32768


@pytest.mark.filterwarnings("ignore::seldgen.Notice")
@pytest.mark.parametrize(
    "keys",
    [
        {**BUILT_IN, "seed": 7},
        {**BUILT_IN, "fold": 4, "snr": "0..5", "polyphony": 3, "playback_speed": "0.9..1.1", "moving": 1},
        {"rirs": TAU, "clips": "builtin:demo", "format": "mic,foa,stereo", "subset": "mine"},
    ],
)
def test_a_mixture_is_the_commands(keys, tmp_path):
    summary = command("synth", *flags(**keys, duration=8, mixtures=3, out=tmp_path))
    synthesizer = seldgen.Synthesizer(**keys, duration=8, mixtures=3)
    assert len(list(synthesizer)) == len(synthesizer) == summary["mixtures"]
    for index in [2, 0, 1]:
        mixture = synthesizer[index]

        def written(folder, extension, number=index + 1):
            return next(tmp_path.glob(f"{folder}/*/*_mix*0{number}_*.{extension}"))

        assert list(mixture.formats) == keys.get("format", "foa").split(",")
        assert mixture.audio is next(iter(mixture.formats.values())) and mixture.audio.dtype == np.float32
        for name, audio in mixture.formats.items():
            np.testing.assert_allclose(audio, read_wav(written(f"{name}_dev", "wav")), 0, ONE_STEP / 1.99)
        np.testing.assert_array_equal(mixture.labels, read_csv(written("metadata_dev", "csv")))
        assert mixture.plan == json.loads(written("seldgen/*", "json").read_text())
        if "stereo" in mixture.formats:
            expected = read_csv(written("metadata_stereo_dev", "csv"), skiprows=1)
            np.testing.assert_array_equal(mixture.stereo_labels, expected)


def test_keywords_take_pythons_own_values(tmp_path):
    (tmp_path / "recipe.toml").write_text('duration = 4\nsnr = "3..9"\nturn = false\nshoebox.rt60_s = 0.3\n')
    from_recipe = seldgen.Synthesizer(**BUILT_IN, recipe=tmp_path / "recipe.toml", seed=3)
    keys = {"duration": np.float32(4), "snr": np.array([3, 9]), "no_turn": True, "split": None}
    from_keys = seldgen.Synthesizer(**BUILT_IN, **keys, shoebox={"rt60_s": (0.3, 0.3)}, seed=np.int64(3))
    assert from_keys.settings == from_recipe.settings == seldgen.Synthesizer(**from_keys.settings).settings
    assert "turn" not in from_keys[np.int32(1)].plan


def test_a_recipe_of_several_parts_needs_a_choice(tmp_path):
    (tmp_path / "parts.toml").write_text("[[part]]\nfold = 1\n[[part]]\nfold = 4\nmixtures = 2\n")
    assert len(seldgen.Synthesizer(**BUILT_IN, recipe=tmp_path / "parts.toml", part=2)) == 2
    for part, message in [(None, "choose one with `part`"), (0, "part is 0, outside 1 to 2")]:
        with pytest.raises(ValueError, match=message):
            seldgen.Synthesizer(**BUILT_IN, recipe=tmp_path / "parts.toml", part=part)


def test_only_a_stated_count_bounds_the_index():
    bounded, unbounded = (seldgen.Synthesizer(**BUILT_IN, duration=2, mixtures=it) for it in (3, None))
    assert bounded[-1].plan == bounded[2].plan == unbounded[2].plan
    assert len(list(unbounded)) == 10 and unbounded[9_999_999].plan["number"] == 10_000_000
    for synthesizer, index in [(bounded, 3), (bounded, -4), (unbounded, 2**40)]:
        with pytest.raises(IndexError):
            synthesizer[index]


def test_stems_add_up_and_an_edited_plan_is_rendered():
    synthesizer = seldgen.Synthesizer(**BUILT_IN, duration=6, stems=True)
    mixture, plan = synthesizer[0], synthesizer.plan(0)
    np.testing.assert_allclose(sum(mixture.stems["foa"].values()), mixture.audio, 0, 1e-6)
    del plan["noise"]
    np.testing.assert_array_equal(synthesizer.render(plan).audio, mixture.stems["foa"]["events"])
    with pytest.raises(ValueError, match="the room `attic` is not among"):
        synthesizer.render({**plan, "room": "attic"})


def test_a_pickle_is_small_and_works_from_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(TAU.parent)
    synthesizer = seldgen.Synthesizer(rirs=TAU.name, clips="builtin:demo", duration=3, hours=0.01, moving=0)
    monkeypatch.chdir(tmp_path)
    stored = pickle.dumps(synthesizer)
    copy, mixture = pickle.loads(stored), pickle.loads(pickle.dumps(synthesizer[5]))
    assert len(stored) < 3000 and len(copy) == 12
    np.testing.assert_array_equal(copy[5].audio, mixture.audio)


@pytest.mark.parametrize(
    "keys",
    [{"rirs": "nowhere"}, {"clips": "nowhere"}, {"polyphony": 0}, {"rooms": "attic"}, {"classes": "no,such"}],
)
def test_bad_input_has_the_commands_message(keys, tmp_path):
    with pytest.raises((ValueError, OSError)) as raised:
        seldgen.Synthesizer(**{**BUILT_IN, **keys})
    assert str(raised.value) == refusal("synth", *flags(**{**BUILT_IN, **keys}, out=tmp_path))


@pytest.mark.parametrize(
    ("keys", "error", "message"),
    [
        ({"polyfony": 2}, ValueError, "unknown field `polyfony`"),
        ({"snr": float("nan")}, ValueError, "snr cannot be nan"),
        ({"classes": {"a", "b"}}, ValueError, "classes cannot be"),
        ({"seed": -1}, ValueError, "seed"),
        ({"recipe": "nowhere.toml"}, FileNotFoundError, "nowhere.toml"),
    ],
)
def test_bad_keywords_are_named(keys, error, message):
    with pytest.raises(error, match=message):
        seldgen.Synthesizer(**BUILT_IN, **keys)


def test_notices_are_warnings_at_the_callers_line(tmp_path):
    with pytest.warns(seldgen.Notice, match="the test fold takes its clips from `train`") as caught:
        seldgen.Synthesizer(**BUILT_IN, fold=4, split="train")
    assert caught[0].filename == __file__

    (tmp_path / "hum").mkdir()
    write_wav(tmp_path / "hum/good.wav", 0.1 * np.sin(np.arange(24_000))[None])
    (tmp_path / "hum/bad.wav").write_text("not audio")
    with pytest.warns(seldgen.Notice, match="skipped .*bad.wav") as caught:
        list(seldgen.Synthesizer(rirs="builtin:shoebox:1", clips=tmp_path, duration=5))
    assert len(caught) == 1
