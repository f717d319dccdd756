//! Predictions that are averaged over swaps, windows and models, and their thresholds.

use std::fs;

use ndarray::s;
use seldgen_features::{Kind, extract};
use seldgen_train::{DeviceName, Model, Prediction, Predictor};

use crate::predict::{rows, with_model};
use crate::support::{Mixture, Studio, noise, write_wav};
use crate::train::{TINY, TRAIN, with_data};

fn channels(len: usize) -> [Vec<f32>; 4] {
    [0, 1, 2, 3].map(|channel| noise(channel, len, 0.1))
}

#[test]
fn with_swaps_a_turned_scene_gives_turned_sources() {
    let studio = with_model();
    let [w, y, z, x] = channels(60_000);
    let minus_y = y.iter().map(|it| -it).collect();
    write_wav(&studio.path("audio/turned.wav"), &[w.clone(), x.clone(), z.clone(), minus_y], 24_000);
    write_wav(&studio.path("audio/plain.wav"), &[w, y, z, x], 24_000);
    let share_turned = |option: &str| {
        studio.run(&format!("predict model audio --out found --thresholds 0.01 {option}"));
        let (plain, turned) = (rows(&studio, "found/plain.csv"), rows(&studio, "found/turned.csv"));
        let is_turned = |it: &&Vec<f32>| {
            let expected = [it[0], it[1], 0.0, -it[4], it[3], it[5]];
            turned.iter().any(|row| row.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4))
        };
        assert!(plain.len() > 100);
        plain.iter().filter(is_turned).count() as f64 / plain.len() as f64
    };
    assert_eq!([share_turned("--swaps"), share_turned("")], [1.0, 0.0]);
}

#[test]
fn windows_give_the_mean_of_those_that_hold_a_frame() {
    let studio = with_data();
    studio.run(&format!("{TRAIN} --set output=accdoa --steps 1 --out run"));
    let (model, device) = (Model::read(&studio.path("run")).unwrap(), DeviceName::Cpu.open().unwrap());
    let features = extract(Kind::LogmelIv, channels(2400 * 112 + 700).each_ref().map(Vec::as_slice));
    let plain = Predictor::new(&model, &device);
    let mut expected = plain.output(features.slice(s![.., ..560, ..]));
    let mean = (plain.output(features.slice(s![.., 125..375, ..])) + expected.slice(s![25..75, ..])) / 2.0;
    expected.slice_mut(s![25..75, ..]).assign(&mean);
    let found =
        plain.asked(Prediction { windows: 2, ..Prediction::default() }).unwrap().output(features.view());
    assert!(found.dim() == expected.dim() && (found - expected).iter().all(|it| it.abs() < 1e-6));
}

#[test]
fn a_model_agrees_with_itself_and_others_must_fit_it() {
    let studio = with_model();
    write_wav(&studio.path("a.wav"), &channels(48_000), 24_000);
    studio.run("predict model a.wav --out one");
    studio.run("predict model a.wav --with model --out two");
    let [one, two] = ["one/a.csv", "two/a.csv"].map(|name| rows(&studio, name).concat());
    assert!(
        !one.is_empty() && one.len() == two.len() && one.iter().zip(two).all(|(a, b)| (a - b).abs() < 1e-6)
    );

    let other = with_data();
    other.run(&format!("{TRAIN} --steps 1 --out run"));
    studio.refuses(
        &format!("predict model a.wav --with {} --out no", other.path("run").display()),
        1,
        &["run", "other classes"],
    );
    studio.refuses("predict model a.wav --thresholds 0.3,0.4 --out no", 2, &["2 thresholds for 13 classes"]);
    studio.refuses("predict model a.wav --windows 0 --out no", 2, &["windows"]);
}

#[test]
fn a_run_tests_as_its_model_file_predicts() {
    let studio = with_data();
    let train = format!("{TRAIN} --set prediction.swaps=true --set prediction.windows=3");
    studio.run(&format!("{train} --set prediction.thresholds=[0.01] --out run"));
    studio.run("predict run data/foa_dev/dev-test-synth --out found");
    let found = studio.tree("found");
    assert!(found == studio.tree("run/test-predictions") && found.values().all(|it| !it.is_empty()));
    let plain = studio.run("predict run data/foa_dev/dev-test-synth --swaps=false --out found");
    assert!(plain["prediction"]["windows"] == 3 && found != studio.tree("found"));
}

#[test]
fn a_tuned_threshold_is_its_classs_best_on_the_validation_recording() {
    let studio = Studio::new();
    studio.run("--out data --duration 20 --mixtures 2");
    studio.write("tiny.toml", TINY);
    let train = format!("{TRAIN} --set tune_thresholds=true --set augment=none --set schedule.rate=0.03");
    studio.run(&format!("{train} --set protocol.validation_share=0.5 --epochs 40 --out run"));
    let tuned = Model::read(&studio.path("run")).unwrap().prediction.thresholds;
    let candidates = Vec::from_iter((4..=14).map(|twentieths| f64::from(twentieths) / 20.0));
    for threshold in &candidates {
        studio.run(&format!("predict run data --thresholds {threshold} --out found/{threshold}"));
    }
    let are_best_for = |mixture: &Mixture| {
        let name = format!("{}.csv", mixture.stem);
        studio.write(
            &format!("{}/{name}", mixture.stem),
            fs::read(mixture.file("metadata_dev", "csv")).unwrap(),
        );
        let scores_at = |threshold: f64| {
            studio.write(
                &format!("only/{}/{name}", mixture.stem),
                studio.read(&format!("found/{threshold}/{name}")),
            );
            let scores = studio
                .run(&format!("score --ref {0} --pred only/{0} --classes alarm,bark,chime", mixture.stem));
            [0, 1, 2].map(|class| scores["macro"]["classwise"]["SELD"][class].as_f64().unwrap())
        };
        let all = Vec::from_iter(candidates.iter().map(|&it| scores_at(it)));
        (0..3).all(|class| {
            let own = scores_at(tuned[class])[class];
            all.iter().all(|other| own <= other[class] + 1e-9)
        })
    };
    // The run does not say which of the two it held out.
    assert!(
        tuned.iter().any(|&it| it != 0.5) && studio.mixtures("data").iter().any(are_best_for),
        "{tuned:?}"
    );
    studio.refuses(&format!("{train} --set protocol.validation_share=0 --out no"), 1, &["validation"]);
}
