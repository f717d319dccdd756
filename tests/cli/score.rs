//! `seldgen score` against the official scorers.

use serde_json::Value;

use crate::support::*;

/// Every value of `official` is in `ours`: whole numbers exactly, others to `tolerance`.
fn assert_matches(ours: &Value, official: &Value, tolerance: f64, place: &str) {
    match official {
        Value::Object(fields) => fields
            .iter()
            .for_each(|(key, value)| assert_matches(&ours[key], value, tolerance, &format!("{place}.{key}"))),
        Value::Array(items) => {
            assert_eq!(ours.as_array().map(Vec::len), Some(items.len()), "{place}");
            items
                .iter()
                .enumerate()
                .for_each(|(index, item)| assert_matches(&ours[index], item, tolerance, place));
        }
        Value::Number(number) if number.is_f64() => {
            assert!(
                (ours.as_f64().unwrap() - number.as_f64().unwrap()).abs() <= tolerance,
                "{place}: {ours} is not {official}"
            );
        }
        _ => assert_eq!(ours, official, "{place}"),
    }
}

fn json(path: &str) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

#[test]
fn scores_intervals_and_counts_are_the_official_ones() {
    let cases = [
        ("case1_by_hand", 2023),
        ("case2_typical", 2023),
        ("case3_quirks", 2023),
        ("case4_distance", 2023),
        ("case4_distance", 2024),
    ];
    for (case, rule) in cases {
        let ours = Studio::empty().run(&format!(
            "score --ref GOLDEN/scorer/{case}/ref --pred GOLDEN/scorer/{case}/pred --rule {rule}"
        ));
        assert_matches(&ours, &json(&golden(&format!("/scorer/{case}/expected_{rule}.json"))), 1e-5, case);
    }
}

#[test]
#[ignore = "needs SELDGEN_TEST_DATA"]
fn real_systems_get_their_recorded_scores() {
    let (studio, recorded) = (Studio::empty(), json(&test_data("metadata/scores-dcase2023-metric.json")));
    let names = [
        ("ER", "error_rate"),
        ("F", "f_score"),
        ("LE", "localization_error_deg"),
        ("LR", "localization_recall"),
        ("SELD", "seld_score"),
    ];
    for (system, option) in [("cst-former-mic-polar", ""), ("baseline2024-foa-cartesian", "--missing skip")] {
        let ours = studio.run(&format!(
            "score --ref DATA/metadata/starss22 --pred DATA/metadata/outputs/{system} {option}"
        ));
        assert_eq!(ours["files"], recorded[system]["recordings"]);
        for (average, (ours_name, their_name)) in
            ["macro", "micro"].into_iter().flat_map(|average| names.map(|it| (average, it)))
        {
            assert_matches(
                &ours[average]["scores"][ours_name],
                &recorded[system][average][their_name],
                1e-5,
                system,
            );
        }
    }
}

#[test]
#[ignore = "needs SELDGEN_TEST_DATA"]
fn real_files_of_every_form_score_perfectly_against_themselves() {
    let office =
        "--classes clearthroat,cough,doorslam,drawer,keyboard,keysDrop,knock,laughter,pageturn,phone,speech";
    for (folder, option) in [
        ("tau2019", office),
        ("spatialscaper", "--rule 2024"),
        ("outputs/dcase2021-format", "--classes 12"),
        ("starss22", ""),
    ] {
        let ours = Studio::empty()
            .run(&format!("score --ref DATA/metadata/{folder} --pred DATA/metadata/{folder} {option}"));
        assert!(ours["micro"]["scores"]["SELD"].as_f64().unwrap() < 1e-5, "{folder}");
    }
}

const ROWS: &str = "1,2,0,-100,10\n15,2,0,-100,10\n";

#[test]
fn a_missing_prediction_is_an_error_only_in_a_fold_that_is_scored() {
    let studio = Studio::empty();
    ["fold4_room1_mix1", "fold4_room1_mix2", "fold3_room2_mix1"]
        .iter()
        .for_each(|stem| studio.write(&format!("ref/{stem}.csv"), ROWS));
    studio.write("pred/fold4_room1_mix1.csv", ROWS);
    studio.refuses("score --ref ref --pred pred", 1, &["1 of 2 references: fold4_room1_mix2", "--missing"]);
    let recall = |option: &str| {
        studio.run(&format!("score --ref ref --pred pred --missing {option}"))["micro"]["scores"]["LR"]
            .clone()
    };
    assert_eq!([recall("skip"), recall("miss")], [1.0, 0.5]);

    studio.write("pred/fold4_room1_mix3.csv", ROWS);
    studio.refuses("score --ref ref --pred pred", 1, &["mix3.csv", "no reference"]);
}

#[test]
fn an_empty_reference_is_valid_and_absent_classes_are_pointed_out() {
    let studio = Studio::empty();
    for (name, content) in [("ref/a", ROWS), ("ref/b", ""), ("pred/a", ROWS), ("pred/b", ROWS)] {
        studio.write(&format!("{name}.csv"), content);
    }
    let ours = studio.run("score --ref ref --pred pred --classes hum,drip,bark");
    assert!(ours["files"] == 2 && ours["macro"]["scores"]["F"] == 1.0 / 3.0);
    assert!(
        ["macro average: hum, drip", "the reference is empty"]
            .iter()
            .all(|phrase| ours["notices"].to_string().contains(phrase))
    );
    studio.refuses("score --ref ref --pred pred --classes 2", 1, &["a.csv", "has class 2", "--classes"]);
    studio.refuses("score --ref ref --pred pred --rule 2024", 1, &["a.csv", "no distances"]);

    studio.write("pred/a.csv", "1,2,20,10,80\n");
    studio.write("pred/b.csv", "");
    studio.refuses("score --ref ref --pred pred", 1, &["a.csv", "--pred-columns"]);
    assert_eq!(
        studio.run("score --ref ref --pred pred --pred-columns frame,class,az,el,distance_cm")["counts"]["matched"]
            [2],
        1
    );
}

#[test]
fn a_generated_dataset_gives_its_classes_and_is_scored_apart_from_real_recordings() {
    let studio = Studio::new();
    studio.run("--fold 4 --mixtures 3 --format foa,stereo");
    let ours = studio.run("score --ref out --pred out/metadata_dev");
    assert!(
        ours["class_names"] == serde_json::json!(["alarm", "bark", "chime"])
            && ours["macro"]["scores"]["SELD"].as_f64().unwrap() < 1e-6
    );
    studio.refuses("score --ref out --pred out/metadata_dev --classes starss", 1, &["classes.toml"]);

    studio.write("out/metadata_dev/dev-test-sony/fold4_room1_mix1.csv", ROWS);
    assert_eq!(studio.run("score --ref out --pred out/metadata_dev/dev-test-sony")["files"], 1);
    // The real recordings record no classes, and so have STARSS's unless told otherwise.
    studio.refuses("score --ref out --pred out/metadata_dev", 1, &["has the classes"]);
    let both = studio.run("score --ref out --pred out/metadata_dev --classes alarm,bark,chime");
    assert_eq!([&both["files"], &both["generated"]["files"]], [1, 3]);
}
