//! What earlier versions wrote still opens, and means the same.

use crate::support::{Studio, read_wav};

const TEST_STEM: &str = "fold4_room25161_mix00001_dev-test-synth";

fn version_1() -> Studio {
    let studio = Studio::empty();
    let stored = studio.tree(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/stored/1"));
    stored.iter().for_each(|(name, bytes)| studio.write(name, bytes));
    studio
}

fn assert_close(ours: &[f32], stored: &[f32], tolerance: f32) {
    assert!(!stored.is_empty() && ours.len() == stored.len());
    assert!(ours.iter().zip(stored).all(|(a, b)| (a - b).abs() <= tolerance));
}

#[test]
fn a_dataset_is_completed_and_its_plans_give_its_audio() {
    let studio = version_1();
    let labels = studio.tree("data/metadata_dev");
    assert_eq!(studio.run("--recipe data/seldgen/dev-train-synth/settings.toml --out data")["rendered"], 2);
    assert!(studio.tree("data/metadata_dev") == labels);

    studio.run("--plan data/seldgen/dev-test-synth --out again");
    let [ours, stored] = ["again", "data"].map(|root| {
        read_wav(&studio.path(&format!("{root}/foa_dev/dev-test-synth/{TEST_STEM}.wav"))).concat()
    });
    // Another processor may round a sample the other way.
    assert_close(&ours, &stored, 1.0 / 32768.0);
}

#[test]
fn a_paused_run_goes_on() {
    let resumed = version_1().run("train tiny.toml --rirs builtin:shoebox:1 --clips builtin:demo --out run");
    assert!(resumed["resumed_from_step"] == 1 && resumed["finished"] == true);
}

#[test]
fn a_model_predicts_as_it_did_and_its_run_and_table_are_read() {
    let (studio, run) = (version_1(), "tables/runs/table.tiny.seed0");
    studio.run(&format!("predict {run} data/foa_dev/dev-test-synth --out now"));
    let [ours, stored] = ["now".into(), format!("{run}/test-predictions")].map(|folder: String| {
        let text = studio.read(&format!("{folder}/{TEST_STEM}.csv"));
        Vec::from_iter(text.lines().flat_map(|row| row.split(',')).map(|cell| cell.parse().unwrap()))
    });
    assert_close(&ours, &stored, 1e-3);

    studio.run("--recipe data/seldgen/dev-train-synth/settings.toml --out data");
    for words in [
        &format!("inspect {run}"),
        &format!("report {run} --out run-page"),
        "report tables --out table-page",
        "reproduce table.toml --data mine=data --out tables --dry-run",
    ] {
        studio.run(words);
    }
}
