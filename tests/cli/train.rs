//! `seldgen train` and `seldgen demo`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use rand::{RngExt, SeedableRng};

use crate::support::{FRAME, Studio, count, noise, write_wav};

/// With every source of state: dropout, batch norms, augmentation and a changing rate.
pub const TINY: &str = r#"
batch = 2
augment = "dst"
schedule = { epochs = 3, shape = "three-stage", rate = 0.01 }
[model]
filters = 4
heads = 2
blocks = 1
pooled_bins = 8
hidden_width = 8
channel_attention = "ule"
cmt = true
"#;
pub const TRAIN: &str = "train tiny.toml --data data";

/// Eight training chunks, which make four steps; one recording for validation; and two for the test.
pub fn with_data() -> Studio {
    let studio = Studio::new();
    studio.run("--out data --duration 11 --mixtures 5");
    studio.run("--out data --duration 7 --mixtures 2 --fold 4");
    studio.write("tiny.toml", TINY);
    studio
}

pub fn assert_same_results(studio: &Studio, first: &str, second: &str) {
    for name in ["model.safetensors", "checkpoints/last.safetensors", "metrics.csv", "recipe.toml"] {
        let [first, second] = [first, second].map(|run| fs::read(studio.path(run).join(name)).unwrap());
        assert!(first == second, "{name} differs");
    }
    // Scores say where the test recordings lay, which may differ.
    let [first, second] = [first, second].map(|run| {
        let mut scores: serde_json::Value =
            serde_json::from_str(&studio.read(&format!("{run}/scores.json"))).unwrap();
        for recording in scores["recordings"].as_array_mut().unwrap() {
            recording.as_object_mut().unwrap().retain(|key, _| key != "audio" && key != "labels");
        }
        scores
    });
    assert_eq!(first, second);
}

/// Starts a run, and waits until it has said a phrase.
pub fn start(studio: &Studio, words: &str, phrase: &str) -> Child {
    let mut child = studio.command(words).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let said =
        BufReader::new(child.stderr.as_mut().unwrap()).lines().any(|line| line.unwrap().contains(phrase));
    assert!(said, "{words} never said {phrase}");
    child
}

#[test]
fn a_run_scores_its_best_epoch_as_predict_and_score_do() {
    let studio = with_data();
    let before = studio.tree("");
    let planned = studio.run(&format!("{TRAIN} --out run --dry-run"));
    assert!(before == studio.tree(""));
    let roles: Vec<_> = planned["parts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| (it["role"].as_str().unwrap(), count(&it["files"])))
        .collect();
    assert!(roles == [("train", 4), ("validation", 1), ("test", 2)] && planned["total_steps"] == 12);
    assert!((planned["parts"][0]["hours"].as_f64().unwrap() * 3600.0 - 44.0).abs() < 1e-9);

    let run = studio.run(&format!("{TRAIN} --out run"));
    assert!(
        run["parts"] == planned["parts"]
            && run["step"] == 12
            && run["protocol"] == "honest"
            && run["resumed_from_step"].is_null()
    );
    let metrics = studio.read("run/metrics.csv");
    let rows: Vec<Vec<&str>> = metrics.lines().map(|row| row.split(',').collect()).collect();
    assert_eq!(rows[0].join(" "), "epoch step rate loss ER F LE LR SELD scored_on protocol");
    let column = |index: usize| rows[1..].iter().map(|row| row[index].parse().unwrap()).collect::<Vec<f64>>();
    assert!(column(1) == [4.0, 8.0, 12.0] && column(3)[2] < column(3)[0], "{metrics}");
    assert_eq!(run["best_epoch"]["scores"]["SELD"], column(8).into_iter().reduce(f64::min).unwrap());

    studio.run(&format!("{TRAIN} --out paused --steps {}", count(&run["best_epoch"]["step"]).min(11)));
    let [chosen, paused] =
        ["run", "paused"].map(|run| fs::read(studio.path(run).join("model.safetensors")).unwrap());
    assert_eq!(chosen == paused, run["best_epoch"]["step"] != 12);

    studio.run("predict run data/foa_dev/dev-test-synth --out predicted");
    assert!(
        studio.tree("predicted") == studio.tree("run/test-predictions")
            && studio.tree("predicted").len() == 2
    );
    assert_eq!(studio.run("score --ref data --pred predicted")["counts"]["TP"], run["test"]["counts"]["TP"]);

    studio.run("train run/recipe.toml --data data --out again");
    assert_same_results(&studio, "run", "again");
}

#[test]
fn only_the_papers_protocol_lets_the_test_fold_shape_the_model() {
    let studio = with_data();
    studio.run("--out other --duration 11 --mixtures 5");
    studio.run("--out other --duration 7 --mixtures 2 --fold 4 --seed 1 --snr 0");
    let model = |data: &str, protocol: &str| {
        let run = studio
            .run(&format!("train tiny.toml --data {data} --out {data}-{protocol} --set protocol={protocol}"));
        assert_eq!(run["protocol"], protocol);
        fs::read(studio.path(&format!("{data}-{protocol}/model.safetensors"))).unwrap()
    };
    assert!(model("data", "honest") == model("other", "honest"));
    assert!(model("data", "papers") != model("other", "papers"));
    assert!(studio.read("data-papers/metrics.csv").lines().skip(1).all(|row| row.ends_with(",test,papers")));

    let words = format!("{TRAIN} --out shown --set protocol=papers");
    let output = Command::new(env!("CARGO_BIN_EXE_seldgen"))
        .current_dir(studio.path(""))
        .args(words.split(' '))
        .output()
        .unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    let scored: Vec<_> = text
        .lines()
        .filter(|line| line.contains("SELD 0") || line.contains("SELD 1") || line.contains("test fold,"))
        .collect();
    assert!(scored.len() == 6 && scored.iter().all(|line| line.contains("papers' protocol")), "{text}");
}

#[test]
fn a_paused_run_ends_as_an_unbroken_one_on_any_number_of_threads() {
    let studio = with_data();
    studio.run(&format!("{TRAIN} --out whole --threads 2"));
    for (steps, threads, resumed) in [(3, 1, None), (4, 3, Some(3)), (9, 1, Some(4))] {
        let paused = studio.run(&format!("{TRAIN} --out pieces --steps {steps} --threads {threads}"));
        assert!(
            paused["resumed_from_step"].as_u64() == resumed
                && paused["step"] == steps
                && paused["test"].is_null()
        );
    }
    fs::remove_dir_all(studio.path("pieces/cache")).unwrap();
    fs::rename(studio.path("data"), studio.path("moved")).unwrap();
    for resumed in [9, 12] {
        assert_eq!(studio.run("train tiny.toml --data moved --out pieces")["resumed_from_step"], resumed);
        assert_same_results(&studio, "whole", "pieces");
    }
    assert!(studio.read("pieces/scores.json").contains("moved"));
}

#[test]
fn a_run_can_be_made_longer_and_not_changed_in_any_other_way() {
    let studio = with_data();
    let train = format!("{TRAIN} --set schedule.shape=constant");
    studio.run(&format!("{train} --out whole"));
    assert_eq!(studio.run(&format!("{train} --out run --set schedule.steps=6"))["last_epoch"]["step"], 6);
    studio.write("run/test-predictions/notes.txt", "mine");
    studio.run(&format!("{train} --out run --steps 7"));
    assert!(
        !studio.path("run/scores.json").exists()
            && studio.tree("run/test-predictions").keys().eq(["notes.txt"])
    );
    studio.run(&format!("{train} --out run"));
    assert_same_results(&studio, "whole", "run");

    studio.refuses(&format!("{train} --out run --epochs 2"), 1, &["12 steps, not 8"]);
    studio.refuses(
        &format!("{train} --out run --seed 1 --set model.dropout=0.1"),
        1,
        &["seed is 0, not 1", "model.dropout"],
    );
    let labels = format!(
        "data/metadata_dev/dev-train-synth/{}",
        studio.tree("data/metadata_dev/dev-train-synth").keys().next().unwrap()
    );
    studio.write(&labels, studio.read(&labels).split_once('\n').unwrap().1);
    studio.refuses(&format!("{train} --out run"), 1, &["recordings or labels"]);
}

#[test]
fn a_run_that_is_killed_at_random_moments_ends_as_an_unbroken_one() {
    let studio = with_data();
    let (train, begun) = (format!("{TRAIN} --epochs 40 --checkpoint-every 0"), Instant::now());
    studio.run(&format!("{train} --out whole"));
    let (patience, mut random) = (begun.elapsed() / 25, rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(0));
    let is_saving = |entry: walkdir::DirEntry| {
        entry.depth() == 2 && entry.path().parent().unwrap().to_str().unwrap().contains(".partial")
    };
    let is_saving =
        || walkdir::WalkDir::new(studio.path("killed")).max_depth(2).into_iter().flatten().any(is_saving);
    let mut during_a_save = 0;
    for round in 0..24 {
        let mut child = start(&studio, &format!("{train} --out killed"), "parameters");
        std::thread::sleep(patience.mul_f64(random.random()));
        while round % 2 == 0 && !is_saving() && child.try_wait().unwrap().is_none() {}
        child.kill().unwrap();
        child.wait().unwrap();
        during_a_save += usize::from(is_saving());
    }
    assert!(
        during_a_save > 0 && count(&studio.run(&format!("{train} --out killed"))["resumed_from_step"]) > 0
    );
    assert_same_results(&studio, "whole", "killed");
    assert!(!is_saving());
}

#[cfg(unix)]
#[test]
fn a_signal_saves_the_run_and_a_second_process_is_kept_out() {
    let studio = with_data();
    let train = format!("{TRAIN} --epochs 100000");
    let mut step = 0;
    for (signal, code) in [("-INT", 130), ("-TERM", 143)] {
        let child = start(&studio, &format!("{train} --out run"), "validation:");
        let rival = studio.command(&format!("{train} --out run")).output().unwrap();
        assert!(String::from_utf8_lossy(&rival.stderr).contains("in use"));
        assert!(Command::new("kill").args([signal, &child.id().to_string()]).status().unwrap().success());
        let output = child.wait_with_output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        let saved: usize =
            message.split_once("saved after step ").unwrap().1.split(' ').next().unwrap().parse().unwrap();
        assert!(output.status.code() == Some(code) && saved >= 4.max(step), "{message}");
        step = saved + 1;
        assert_eq!(studio.run(&format!("{train} --out run --steps {step}"))["resumed_from_step"], saved);
    }
    studio.run(&format!("{train} --out whole --steps {step}"));
    assert!(studio.tree("whole/checkpoints") == studio.tree("run/checkpoints"));
}

#[test]
fn a_run_that_diverges_keeps_its_last_good_checkpoint() {
    let studio = with_data();
    // The first step has a rate of 0, and the second leaves weights that are finite but useless.
    let train = format!("{TRAIN} --out run --set schedule.rate=1e30");
    studio.run(&format!("{train} --steps 1"));
    studio.refuses(&train, 1, &["the loss is NaN at step 3", "checkpoint of step 1 is intact"]);
}

#[cfg(target_os = "linux")]
#[test]
fn memory_is_flat_over_two_thousand_steps() {
    let studio = with_data();
    let words = format!("{TRAIN} --out run --epochs 10000 --checkpoint-every 1 --threads 2");
    let mut child = start(&studio, &words, "parameters");
    let (status, lines) =
        (format!("/proc/{}/status", child.id()), BufReader::new(child.stderr.as_mut().unwrap()).lines());
    let held_kib = |_| -> u64 {
        let status = fs::read_to_string(&status).unwrap();
        status.split_once("RssAnon:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
    };
    let by_epoch: Vec<u64> =
        lines.filter(|line| line.as_ref().unwrap().contains("validation:")).take(500).map(held_kib).collect();
    child.kill().unwrap();
    child.wait().unwrap();
    let [early, late] = [&by_epoch[50..150], &by_epoch[400..500]].map(|epochs| *epochs.iter().max().unwrap());
    println!("{early} KiB in steps 200 to 600, {late} KiB in steps 1600 to 2000");
    assert!(late < early + 8 * 1024);
}

#[test]
fn mic_features_distances_and_several_datasets_train() {
    let studio = Studio::empty();
    let synth = "--rirs builtin:shoebox:1 --clips builtin:demo --format mic --duration 6";
    for (data, seed) in [("one", 0), ("two", 1)] {
        studio.run(&format!("{synth} --out {data} --mixtures 2 --seed {seed}"));
        studio.run(&format!("{synth} --out {data} --mixtures 1 --seed {seed} --fold 4"));
    }
    for kind in ["logmel-gcc", "salsa-lite"] {
        let small = "--batch 2 --epochs 1 --set model.filters=4 --set model.gru_width=8 --set augment=dst";
        let run = studio.run(&format!(
            "train baseline-2024 --data one two --out {kind} --cache cache --set features={kind} {small}"
        ));
        assert!(run["test"]["rule"] == "2024" && run["test"]["files"] == 2 && run["test"]["classes"] == 8);
        let predicted = studio.tree(&format!("{kind}/test-predictions"));
        assert!(predicted.keys().map(|name| &name[..5]).eq(["data1", "data2"]));
    }
}

#[test]
fn a_flat_folder_with_the_run_inside_it_trains_and_cut_audio_is_named() {
    let studio = Studio::empty();
    for (seed, stem) in (0..).zip(["take1", "take2", "fold4_take"]) {
        write_wav(&studio.path(&format!("flat/{stem}.wav")), &vec![noise(seed, 50 * FRAME, 0.1); 4], 24_000);
        studio.write(&format!("flat/{stem}.csv"), format!("{},1,0,10,20\n", 49 + 10 * seed));
    }
    studio.write("tiny.toml", TINY);
    for epochs in [1, 2] {
        let run = studio.run(&format!(
            "train tiny.toml --data flat --out flat/run --batch 1 --set classes=2 --epochs {epochs}"
        ));
        assert!(
            run["step"] == epochs
                && run["notices"][0].as_str().unwrap().ends_with("cut short: flat/fold4_take.wav")
        );
    }
    write_wav(&studio.path("flat/take1.wav"), &vec![noise(0, 50 * FRAME, 0.1); 2], 24_000);
    studio.refuses("train tiny.toml --data flat --out other --dry-run", 1, &["take1.wav", "2 channels"]);
}

#[test]
fn what_cannot_be_trained_is_refused_before_anything_is_written() {
    let studio = with_data();
    studio.run("--out flat --no-distance --mixtures 3");
    studio.write("circle.toml", "base = 'circle.toml'");
    studio.write("later.toml", "format_version = 99\nnovelty = 1");
    studio.write("used/model.safetensors", "precious");
    for (words, code, phrases) in [
        ("train baseline-2024 --data flat --batch 1", 1, &["metadata_dev", ".csv", "no distances"][..]),
        ("train dst --data data", 1, &["8 whole chunks", "batch of 128"]),
        ("train dts --data data", 1, &["dts", "cst-former-front"]),
        ("train circle.toml --data data", 1, &["base of itself"]),
        ("train later.toml --data data", 1, &["format version 99"]),
        ("train tiny.toml --data data --set model.filter=8", 2, &["filter"]),
        ("train tiny.toml --data data --set model.heads=3", 2, &["3 heads"]),
        ("train tiny.toml --data data --set model.pooled_bins=12", 2, &["8, 16, 32 or 64"]),
        ("train tiny.toml --data data --set features=logmel-gcc", 1, &["data", "audio"]),
        ("train tiny.toml --data data --epochs 0", 2, &["above 0"]),
        ("train tiny.toml --data data --classes starss", 1, &["alarm, bark, chime"]),
        ("train tiny.toml --data flat --set protocol=papers", 1, &["fold 4"]),
        ("train tiny.toml --data data --device gpu", 2, &["tch-cuda:N"]),
        #[cfg(not(feature = "tch"))]
        ("train tiny.toml --data data --device tch-cuda:1", 1, &["--features tch"]),
        #[cfg(not(feature = "cuda"))]
        ("train tiny.toml --data data --device cuda:0", 1, &["--features cuda"]),
    ] {
        studio.refuses(&format!("{words} --out run"), code, phrases);
        assert!(!studio.path("run").exists(), "{words}");
    }
    studio.refuses(&format!("{TRAIN} --out used"), 1, &["model.safetensors", "no checkpoint"]);
}

#[test]
fn the_demo_learns_to_find_sounds_in_rooms_that_it_has_not_heard() {
    let (studio, begun) = (Studio::empty(), Instant::now());
    let demo = studio.run("demo");
    println!("{} after {:?}", demo["scores"]["macro"]["scores"], begun.elapsed());
    assert!(demo["scores"]["macro"]["scores"]["F"].as_f64().unwrap() > 0.5);
    assert_eq!(demo["scores"]["counts"]["TP"], demo["train"]["test"]["counts"]["TP"]);
    let rooms = |subset: &str| -> Vec<String> {
        studio
            .tree(&format!("demo/data/metadata_dev/{subset}"))
            .keys()
            .map(|name| name.split('_').nth(1).unwrap().into())
            .collect()
    };
    assert!(rooms("dev-test-synth").iter().all(|room| !rooms("dev-train-synth").contains(room)));
}

#[test]
fn a_labelled_evaluation_set_is_not_trained_on() {
    let studio = with_data();
    let before = studio.run(&format!("{TRAIN} --out run --dry-run"));
    write_wav(&studio.path("data/foa_eval/eval/mix001.wav"), &vec![noise(0, 50 * FRAME, 0.1); 4], 24_000);
    studio.write("data/metadata_eval/eval/mix001.csv", "0,0,0,100,0");
    let after = studio.run(&format!("{TRAIN} --out run --dry-run"));
    assert!(after["parts"] == before["parts"] && after["notices"].to_string().contains("evaluation set"));
}

#[test]
fn a_run_shows_its_real_and_its_generated_test_scores() {
    let studio = with_data();
    for folder in ["foa_dev", "metadata_dev"] {
        let (name, bytes) = studio.tree(&format!("data/{folder}/dev-test-synth")).pop_first().unwrap();
        fs::remove_file(studio.path(&format!("data/{folder}/dev-test-synth/{name}"))).unwrap();
        studio.write(&format!("data/{folder}/dev-test-real/{name}"), bytes);
    }
    let run = studio.run(&format!("{TRAIN} --classes alarm,bark,chime --out run"));
    let shown = studio.run("inspect run");
    assert!(shown["generated_test"]["SELD"].is_f64());
    assert_eq!(shown["generated_test"]["SELD"], run["test"]["generated"]["macro"]["scores"]["SELD"]);

    studio.write("refs/metadata/fold4_room1_mix001.csv", "0,0,0,1,0,0,2.5");
    write_wav(&studio.path("refs/fold4_room1_mix001.wav"), &vec![noise(0, FRAME, 0.1); 4], 24_000);
    studio.refuses("predict run refs --out refs/metadata", 1, &["reference labels"]);
}
