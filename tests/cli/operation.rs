//! Seeds, shards, interruptions, recipes and saved plans.

use std::fs;
use std::process::Stdio;

use crate::support::*;

const PROVENANCE: &str = "out/seldgen/dev-train-synth";

#[test]
fn one_seed_gives_the_same_bytes_on_any_threads_in_shards_and_when_grown() {
    let studio = Studio::new();
    studio.clips("others", &["hum"]);
    let words = "--rirs TAU ring --interferers others --moving 0.5 --seed 7";
    studio.run(&format!("{words} --mixtures 7 --threads 1"));
    studio.run(&format!("{words} --mixtures 7 --threads 5 --out threads"));
    let start = |shard| {
        studio
            .command(&format!("{words} --mixtures 7 --shard {shard}/3 --out shards"))
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    };
    assert!([2, 0, 1].map(start).iter_mut().all(|shard| shard.wait().unwrap().success()));
    studio.run(&format!("{words} --mixtures 3 --out grown"));
    assert_eq!(studio.run(&format!("{words} --mixtures 7 --out grown"))["rendered"], 4);
    assert!(["threads", "shards", "grown"].iter().all(|other| studio.tree(other) == studio.tree("out")));
}

#[test]
fn another_seed_fold_or_subset_gives_other_scenes() {
    let studio = Studio::new();
    let labels = |(index, words)| {
        studio.run(&format!("--mixtures 1 --out {index} {words}"));
        studio.mixtures(&format!("{index}"))[0].labels()
    };
    let all: std::collections::BTreeSet<_> =
        ["", "--seed 1", "--fold 2", "--subset more"].into_iter().enumerate().map(labels).collect();
    assert_eq!(all.len(), 4);
}

#[test]
fn a_killed_run_goes_on_and_leaves_nothing_behind() {
    let studio = Studio::new();
    studio.run("--mixtures 150 --duration 2 --out whole");
    let mut run =
        studio.command("--mixtures 150 --duration 2 --threads 1").stdout(Stdio::null()).spawn().unwrap();
    while fs::read_dir(studio.path("out/metadata_dev/dev-train-synth")).map_or(0, Iterator::count) < 3 {
        assert!(run.try_wait().unwrap().is_none_or(|status| status.success()));
    }
    run.kill().unwrap();
    run.wait().unwrap();
    let mixtures = studio.mixtures("out");
    fs::write(mixtures[0].file("foa_dev", "wav"), "cut short by a power cut").unwrap();
    fs::remove_file(mixtures[1].file("metadata_dev", "csv")).unwrap();
    assert!((2..150).contains(&count(&studio.run("--mixtures 150 --duration 2")["rendered"])));
    assert!(studio.tree("out") == studio.tree("whole"));
}

#[test]
fn a_subset_or_dataset_made_otherwise_is_refused_untouched() {
    let studio = Studio::new();
    studio.run("--mixtures 2");
    studio.refuses("--seed 1 --polyphony 3", 1, &["seed is 0, not 1", "polyphony is 2, not 3"]);
    studio.refuses("--classes bark,alarm,chime --subset more", 1, &["other classes (alarm, bark, chime)"]);

    fs::rename(studio.path("clips"), studio.path("moved")).unwrap();
    assert_eq!(studio.run("--clips moved --mixtures 3")["rendered"], 1);
    fs::remove_file(studio.path("moved/bark/1.wav")).unwrap();
    studio.refuses("--clips moved", 1, &["its clips were not these"]);

    studio.write("real/metadata_dev/dev-train-sony/fold3_room21_mix001.csv", "0,1,0,0,0\n");
    studio.refuses("--clips moved --out real", 1, &["dev-train-sony", "STARSS"]);
    studio.clips("starss", &["knock"]);
    studio.refuses("--clips starss --out real --subset dev-train-sony", 1, &["no record"]);
    studio.run("--clips starss --out real --mixtures 1");
}

#[test]
fn saved_plans_and_saved_settings_each_give_the_same_files_again() {
    let studio = Studio::new();
    studio.clips("others", &["hum"]);
    studio.run("--rirs TAU --format foa,mic --interferers others --moving 0.5 --mixtures 3");
    studio.run("--plan out --out replayed");
    studio.run(&format!("--recipe {PROVENANCE}/settings.toml --out repeated"));
    assert!(studio.tree("replayed") == studio.tree("out") && studio.tree("repeated") == studio.tree("out"));
    studio.refuses("--plan out --out other --polyphony 3", 2, &["polyphony", "--plan"]);
}

#[test]
fn an_edited_plan_is_rendered_only_if_its_labels_would_be_true() {
    let studio = Studio::new();
    studio.run("--mixtures 1 --noise none");
    let original = studio.mixtures("out").remove(0);
    let file = format!("{PROVENANCE}/plans/{}.json", original.stem);
    let edit = |pointer: &str, value: serde_json::Value| {
        let mut plan = original.plan.clone();
        *plan.pointer_mut(pointer).unwrap() = value;
        studio.write(&file, plan.to_string());
    };
    let faults = [
        ("/events/0/stops/0/azimuth_deg", 5.into(), "not where the plan says"),
        ("/events/0/stops/0/position", 999.into(), "not where the plan says"),
        ("/events/0/class", 7.into(), "is of class"),
        ("/events/0/clip_frame", 100.into(), "has only"),
        ("/events/0/onset_frame", u32::MAX.into(), "ends after"),
        ("/events/0/clip", "../gone.wav".into(), "not among the clips"),
        ("/format_version", 99.into(), "upgrade"),
    ];
    for (pointer, value, phrase) in faults {
        edit(pointer, value);
        studio.refuses(&format!("--plan {file} --out other"), 1, &[&original.stem, phrase]);
    }
    edit("/events", original.events()[..1].into());
    studio.refuses(&format!("--plan {file}"), 1, &["was edited"]);
    studio.run(&format!("--plan {file} --out other"));
    assert!(studio.mixtures("other")[0].labels().iter().all(|row| row[2] == 0));
}

#[test]
fn flags_override_the_recipe_whose_paths_are_its_own() {
    let studio = Studio::new();
    studio.write(
        "recipes/mine.toml",
        "rirs = '../ring'\nclips = ['../clips']\nhours = 0.005\nduration = 3\nsnr = [10, 12]\n",
    );
    assert_eq!(studio.run("--recipe recipes/mine.toml --dry-run")["mixtures"], 6);
    assert!(!studio.path("out").exists());
    assert_eq!(
        studio.run("--recipe recipes/mine.toml --mixtures 2 --set snr=-3 --no-distance")["mixtures"],
        2
    );
    let mixture = &studio.mixtures("out")[0];
    assert_eq!((mixture.plan["noise"]["snr_db"].as_f64(), mixture.labels()[0].len()), (Some(-3.0), 5));

    studio.refuses("--set polyphonie=3", 2, &["polyphonie"]);
    studio.write("recipes/mine.toml", "duration = 3\npolyphonie = 3\n");
    studio.refuses("--recipe recipes/mine.toml", 1, &["mine.toml", "line 2", "polyphonie"]);
}

#[test]
fn a_sparse_bank_gives_static_events_and_says_so() {
    let studio = Studio::new();
    let rows: String = (0..36).step_by(6).map(|index| format!("{index}.wav,{},10\n", index * 10)).collect();
    studio.write("ring/positions.csv", format!("file,azimuth,elevation\n{rows}"));
    let summary = studio.run("--moving 1 --mixtures 1");
    assert!(summary["moving_events"] == 0 && summary["notices"][0].as_str().unwrap().contains("too sparse"));
    assert_eq!(studio.mixtures("out")[0].labels()[0].len(), 5);
}
