//! `seldgen train` with fresh mixtures, and its other options beyond the papers.

use std::fs;

use crate::support::{Studio, count};
use crate::train::{TINY, TRAIN, assert_same_results, with_data};

const ALL_OPTIONS: &str = "--batch 5 --set crops=random --set optimiser.clip_norm=0.01 --set optimiser.average_steps=4 \
    --set optimiser.muon=true --set fresh.simulated_rooms=2 --clips clips";

#[test]
fn a_run_with_every_option_goes_on_exactly_wherever_its_inputs_lie() {
    let studio = with_data();
    let whole = studio.run(&format!("{TRAIN} {ALL_OPTIONS} --rirs ring --out whole"));
    assert!(whole["fresh"] == 3 && whole["fresh_rooms"] == 3 && whole["step"] == 3, "{whole}");
    studio.run(&format!("{TRAIN} {ALL_OPTIONS} --rirs ring --out parts --steps 1 --threads 6"));
    fs::create_dir(studio.path("elsewhere")).unwrap();
    fs::rename(studio.path("ring"), studio.path("elsewhere/ring")).unwrap();
    let again = format!("{TRAIN} {ALL_OPTIONS} --rirs elsewhere/ring --out parts");
    assert_eq!(studio.run(&format!("{again} --threads 1"))["resumed_from_step"], 1);
    assert_same_results(&studio, "whole", "parts");
    fs::remove_file(studio.path("clips/bark/1.wav")).unwrap();
    studio.refuses(&again, 1, &["another run", "clips"]);
}

#[test]
fn fresh_mixtures_need_no_dataset_and_write_no_audio() {
    let studio = Studio::new();
    studio.write("recipes/own.toml", format!("{TINY}\n[fresh]\nrirs = '../ring'\nsnr = 10"));
    let run = studio.run("train recipes/own.toml --clips clips --set schedule.steps=2 --out run");
    assert!(
        run["fresh"] == 2
            && run["steps_per_epoch"] == 360
            && run["classes"][2] == "chime"
            && run["test"].is_null()
    );
    assert!(studio.tree("run").keys().all(|name| !name.ends_with(".wav") && !name.ends_with(".npy")));
    for (words, phrase) in [
        ("--split test", "never use test clips"),
        ("--set fresh.fold=4", "fresh.fold"),
        ("--set fresh.snrr=1", "snrr"),
        ("--set fresh.duration=3", "5 s"),
    ] {
        studio.refuses(&format!("train recipes/own.toml --clips clips --out other {words}"), 2, &[phrase]);
    }
}

#[test]
fn best_has_simulated_rooms_beside_any_that_are_given_and_needs_clips() {
    let studio = with_data();
    studio.ring("other", 700);
    let planned = |words: &str| studio.run(&format!("train {words} --out run --dry-run"));
    let rooms = ["", "--rirs ring other", "--rirs ring other --rooms ring", "--rirs builtin:shoebox:2"]
        .map(|rirs| count(&planned(&format!("best --clips clips {rirs}"))["fresh_rooms"]));
    assert_eq!(rooms, [48, 50, 49, 50]);
    let parameters = ["best", "cst-former-front"]
        .map(|it| count(&planned(&format!("{it} --rirs ring --clips clips"))["parameters"]));
    assert!(parameters[0] < parameters[1]);
    studio.refuses("train best --data data --out run", 2, &["--clips"]);

    let run = studio.run("train best --data data --rirs ring --clips clips --batch 4 --set model.filters=8 --set schedule.steps=2 --out run");
    assert!(run["fresh"] == 3 && run["test"]["files"] == 2, "{run}");
    assert_eq!(studio.run("inspect run/model.safetensors")["prediction"]["swaps"], true);
}

#[test]
fn fresh_mixtures_stay_out_of_a_room_that_is_held_out() {
    let studio = Studio::new();
    studio.ring("unseen", 700);
    studio.run("--rirs unseen --out data --fold 4 --mixtures 1");
    studio.write("tiny.toml", TINY);
    let planned = studio.run(&format!("{TRAIN} --rirs ring unseen --clips clips --out run --dry-run"));
    assert!(
        planned["fresh_rooms"] == 1 && planned["notices"].to_string().contains("held out: unseen"),
        "{planned}"
    );
    studio.refuses(
        &format!("{TRAIN} --rirs unseen --clips clips --out run"),
        1,
        &["no room but held-out ones"],
    );
    studio.refuses(&format!("{TRAIN} --out run"), 1, &["only the test fold"]);
}

#[test]
fn a_run_starts_from_a_models_weights_and_statistics() {
    let studio = with_data();
    studio.run("train tiny.toml --rirs ring --clips clips --set schedule.steps=3 --out first");
    // At a rate of 0 only the batch norms' running values move.
    let tune = format!(
        "{TRAIN} --start-from first --set schedule.rate=0 --set schedule.final_rate=0 --set model.dropout=0.2"
    );
    studio.run(&format!("{tune} --out second"));
    let [first, second] =
        ["first", "second"].map(|run| seldgen_train::Model::read(&studio.path(run)).unwrap());
    assert!(first.weights.trained == second.weights.trained && first.standardiser == second.standardiser);
    assert!(first.weights.running != second.weights.running);
    studio.refuses(&format!("{tune} --set model.heads=4 --out third"), 1, &["first", "heads is 2, not 4"]);
    studio.refuses(
        &format!(
            "{TRAIN} --set schedule.rate=0 --set schedule.final_rate=0 --set model.dropout=0.2 --out second"
        ),
        1,
        &["first weights"],
    );
}

#[test]
fn a_tables_fresh_rows_take_its_inputs_and_several_seeds() {
    let studio = with_data();
    let rows = "[[row]]\nname = 'stored'\n[[row]]\nname = 'fresh'\nfresh.simulated_rooms = 1";
    studio.write("table.toml", format!("data = 'mine'\nbase = 'tiny.toml'\nschedule.steps = 1\n{rows}"));
    let reproduce = "reproduce table.toml --data mine=data --seeds 2 --out tables";
    studio.refuses(reproduce, 1, &["row fresh", "--clips"]);
    let table = studio.run(&format!("{reproduce} --rirs ring --clips clips"));
    assert!(table["trained"] == 4 && table["warning"].is_null(), "{table}");
    let has_fresh =
        |row| studio.read(&format!("tables/runs/table.{row}.seed1/recipe.toml")).contains("[fresh");
    assert!(has_fresh("fresh") && !has_fresh("stored"));

    let later =
        studio.read("tables/table.json").replacen("\"format_version\": 1", "\"format_version\": 999", 1);
    studio.write("tables/table.json", later);
    studio.refuses(&format!("{reproduce} --rirs ring --clips clips"), 1, &["table.json", "999"]);
}

#[test]
fn fresh_mixtures_follow_a_datasets_class_map_and_may_come_from_the_recipe_alone() {
    let studio = Studio::new();
    studio.write("map.toml", "[[class]]\nname = 'dog'\nspellings = ['bark']");
    studio.run("--classes map.toml --out data --mixtures 2");
    studio.write("tiny.toml", format!("{TINY}\n[fresh]\nrirs = 'ring'\nclips = 'clips'"));
    let classes =
        |words: &str| studio.run(&format!("train tiny.toml {words} --out run --dry-run"))["classes"].clone();
    assert!(classes("--data data")[0] == "dog" && classes("")[0] == "alarm");
    studio.refuses("train dst --out run", 2, &["--data"]);
}
