//! `seldgen features`.

use ndarray::{Array3, s};

use crate::support::*;

fn npy(path: impl AsRef<std::path::Path>) -> Array3<f32> {
    ndarray_npy::read_npy(path).unwrap()
}

#[test]
fn each_kind_is_written_as_the_official_array() {
    let studio = Studio::empty();
    for (kind, name, tolerance) in [
        ("logmel-iv", "foa_logmel_iv", 5e-3),
        ("logmel-gcc", "mic_logmel_gcc", 5e-3),
        ("salsa-lite", "mic_salsa_lite", 5e-2),
    ] {
        assert_eq!(
            studio.run(&format!("features GOLDEN/features --kind {kind} --out {kind}"))["frames"],
            117
        );
        let errors = npy(studio.path(kind).join("audio.npy")) - npy(golden(&format!("/features/{name}.npy")));
        assert!(errors.iter().all(|error| error.abs() < tolerance) && studio.tree(kind).len() == 1);
    }
}

#[test]
fn other_rates_depths_and_channel_orders_give_the_same_features() {
    let studio = Studio::empty();
    let tones = |rate_hz: u32, gains: &[f32]| {
        let sample = |n: u32| {
            (1..40)
                .map(|tone| {
                    0.02 * (std::f64::consts::TAU * f64::from(n) * f64::from(tone * 213) / f64::from(rate_hz)
                        + f64::from(tone * tone))
                    .sin()
                })
                .sum::<f64>()
        };
        gains
            .iter()
            .map(|gain| (0..rate_hz).map(|n| gain * sample(n) as f32).collect())
            .collect::<Vec<Vec<f32>>>()
    };
    write_wav(&studio.path("in/plain.wav"), &tones(24_000, &[1.0, 0.6, -0.48, 0.64]), 24_000);
    write_wav(
        &studio.path("in/second order.WAV"),
        &tones(44_100, &[1.0, 0.6, -0.48, 0.64, 0.1, 0.1, 0.1, 0.1, 0.1]),
        44_100,
    );
    write_wav(&studio.path("in/fuma.amb"), &tones(48_000, &[0.5f32.sqrt(), 0.64, 0.6, -0.48]), 48_000);
    studio.run("features in --out out");
    for name in ["second order", "fuma"] {
        let errors = npy(studio.path(&format!("out/{name}.npy"))) - npy(studio.path("out/plain.npy"));
        assert!(errors.slice(s![..4, 2..48, 4..55]).iter().all(|error_db| error_db.abs() < 0.01));
        assert!(errors.slice(s![4.., 2..48, 4..55]).iter().all(|error| error.abs() < 1e-4));
    }
}

#[test]
fn a_dataset_yields_the_one_format_that_is_needed() {
    let studio = Studio::new();
    studio.run("--rirs TAU --format foa,mic,stereo --stems --mixtures 2");
    for (kind, folder) in [("logmel-iv", "foa_dev"), ("salsa-lite", "mic_dev")] {
        assert_eq!(studio.run(&format!("features out --kind {kind} --out {kind}"))["files"], 2);
        studio.run(&format!("features out/{folder} --kind {kind} --out {folder} --threads 1"));
        assert!(studio.tree(kind) == studio.tree(folder));
    }
    studio.refuses("features out/mic_dev --out wrong", 1, &["mic_dev", "foa audio is needed"]);
}

#[test]
fn unusable_audio_and_clashing_names_are_refused() {
    let studio = Studio::new();
    studio.refuses("features clips --out out", 1, &["bark/1.wav", "same name as", "alarm/1.wav"]);
    studio.refuses("features clips/bark --out out", 1, &["1.wav", "1 channel"]);
    write_wav(&studio.path("unscaled.wav"), &vec![noise(0, 999, 9000.0); 4], 24_000);
    studio.refuses("features unscaled.wav --out out", 1, &["unscaled.wav", "full scale"]);
}
