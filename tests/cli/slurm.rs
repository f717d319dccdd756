//! What `--slurm` does without a cluster. `tests/slurm` has the rest.

use crate::support::Studio;

const SYNTH: &str = "synth --rirs builtin:shoebox:1 --clips builtin:demo --hours 120 --slurm";

#[test]
fn a_dry_run_prints_the_scripts_and_writes_nothing() {
    let studio = Studio::empty();
    let shown = studio.run(&format!("{SYNTH} --out data --dry-run --at-once 2 -- --partition=short"));
    let words = |array: usize| shown["arrays"][array]["sbatch"].as_array().unwrap();
    assert!(["--array=0-2%2", "--partition=short"].iter().all(|word| words(0).contains(&(*word).into())));
    assert!(words(1).contains(&"--dependency=afterok:SYNTHESIS".into()));
    let script = shown["arrays"][0]["script"].as_str().unwrap();
    assert!(script.contains("shard:2/3") && script.contains("--hours 120") && !script.contains("--dry-run"));
    assert_eq!(shown["tasks"][2]["progress"], "0 of 2400 mixtures");
    assert!(!studio.path("data").exists());
}

#[test]
fn bad_input_is_refused_before_anything_is_submitted() {
    let studio = Studio::empty();
    for (rest, code, message) in [
        ("--out data --polyphony 0", 2, "polyphony is 0"),
        ("--out data --shard 0/2", 2, "cannot be used with"),
        ("--out data -- --array=1-4", 2, "--array cannot be given"),
        ("--out a\\b", 1, "has a backslash"),
    ] {
        studio.refuses(&format!("{SYNTH} {rest}"), code, &[message]);
        assert_eq!(studio.path("").read_dir().unwrap().count(), 0);
    }
}
