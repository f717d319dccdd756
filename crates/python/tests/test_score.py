import json

import numpy as np
import pytest
from support import GOLDEN, command, read_csv, refusal

import seldgen

pytestmark = pytest.mark.filterwarnings("ignore::seldgen.Notice")


def arrays(folder):
    return {path.stem: read_csv(path) for path in sorted(folder.rglob("*.csv"))}


@pytest.mark.parametrize(
    ("case", "rule"), [("case1_by_hand", 2023), ("case2_typical", 2023), ("case4_distance", 2024)]
)
def test_folders_and_arrays_score_as_the_command_and_the_official_code_do(case, rule):
    ref, pred = GOLDEN / "scorer" / case / "ref", GOLDEN / "scorer" / case / "pred"
    official = json.loads((ref.parent / f"expected_{rule}.json").read_text())
    keys = {"rule": rule, "classes": official["classes"]}
    expected = command("score", "--ref", ref, "--pred", pred, "--rule", rule, "--classes", keys["classes"])
    assert expected["macro"]["scores"] == pytest.approx(official["macro"]["scores"])
    lists = [list(arrays(folder).values()) for folder in (ref, pred)]
    for pair in [(ref, str(pred)), (ref, arrays(pred)), (arrays(ref), arrays(pred)), lists]:
        assert seldgen.score(*pair, **keys) == expected


def test_arrays_against_a_dataset_have_its_classes_and_its_test_fold(dataset):
    perfect = arrays(dataset / "metadata_dev/dev-test-synth")
    scores = seldgen.score(dataset, perfect)
    assert scores["files"] == 3 and scores["micro"]["scores"]["F"] == pytest.approx(1)
    assert (
        scores["class_names"] == seldgen.Synthesizer(rirs="builtin:shoebox:1", clips="builtin:demo").classes
    )
    perfect.popitem()
    with pytest.raises(ValueError, match="no prediction for 1 of 3 references"):
        seldgen.score(dataset, perfect)
    assert [seldgen.score(dataset, perfect, missing=it)["files"] for it in ("skip", "miss")] == [2, 3]


def test_one_array_is_one_recording_and_an_empty_one_misses_everything():
    labels = np.array([[frame, 0, 0, -120, 10] for frame in range(10)])
    assert seldgen.score(labels, labels.tolist(), classes=1)["files"] == 1
    for ref, pred in [(labels, []), (labels, np.empty((0, 7))), ([labels, labels], [[], []])]:
        assert seldgen.score(ref, pred, classes=1)["macro"]["scores"]["LR"] == 0
    with pytest.warns(seldgen.Notice, match="not in the references"):
        seldgen.score(labels, labels)


def test_bad_input_is_named(tmp_path):
    good, ambiguous = [[0, 0, 0, -120, 10]], [[0, 0, 20, 30, 40]]
    for ref, pred, keys, message in [
        ({"a": good}, {"b": good}, {}, r"pred\[b\]: has no reference of the same name"),
        ({"a": good}, {"a": [[-1, 0, 0, -120, 10]]}, {}, r"pred\[a\]:1: .* whole number"),
        (good, ambiguous, {}, "its columns could be"),
        (good, good, {"pred_columns": "frame,class,az,el"}, "has 5 columns, not 4"),
        (good, good, {"rule": 2024}, "has no distances"),
        (good, good, {"rule": 2019}, "expected `2023` or `2024`"),
        ({}, {}, {}, "holds no recordings"),
    ]:
        with pytest.raises(ValueError, match=message):
            seldgen.score(ref, pred, **keys)
    with pytest.raises(FileNotFoundError) as raised:
        seldgen.score(tmp_path / "none", tmp_path)
    assert str(raised.value) == refusal("score", "--ref", tmp_path / "none", "--pred", tmp_path)
