//! The direction measured from the rendered audio agrees with the CSV.

use std::collections::BTreeMap;

use crate::support::*;

/// 200 Hz to 4 kHz, where real FOA microphones keep their patterns: a difference of two moving means.
fn band(samples: &[f32]) -> Vec<f32> {
    let mean = |run: &[f32]| run.iter().sum::<f32>() / run.len() as f32;
    samples.windows(61).map(|run| mean(&run[28..33]) - mean(run)).collect()
}

fn intensity(frame: &[&[f32]]) -> [f64; 3] {
    let omni = band(frame[0]);
    [3, 1, 2].map(|channel| band(frame[channel]).iter().zip(&omni).map(|(a, b)| f64::from(a * b)).sum())
}

/// The intensity of those 2 ms blocks that are 10 dB above the 20 ms before, where direct sound dominates.
fn onset_intensity(audio: &[Vec<f32>], frame: usize) -> [f64; 3] {
    let span = (frame * FRAME).saturating_sub(540)..(frame + 1) * FRAME;
    let [w, y, z, x] = [0, 1, 2, 3].map(|channel| band(&audio[channel][span.clone()]));
    let is_onset = |&start: &usize| energy(&w[start..][..48]) > energy(&w[start - 480..start]);
    let onsets: Vec<usize> = (480..w.len() - 48).step_by(48).filter(is_onset).collect();
    [x, y, z].map(|dipole| {
        onsets.iter().flat_map(|&start| start..start + 48).map(|n| f64::from(w[n] * dipole[n])).sum()
    })
}

/// From the delay of each capsule behind the first, at the peak of their cross-correlation.
fn time_differences(frame: &[&[f32]]) -> [f64; 3] {
    let correlation = |channel: usize, lag: usize| -> f64 {
        frame[0][9..].iter().zip(&frame[channel][lag..]).take(FRAME - 20).map(|(a, b)| f64::from(a * b)).sum()
    };
    let delay = |channel: usize| {
        let lag =
            (1..18).max_by(|&a, &b| correlation(channel, a).total_cmp(&correlation(channel, b))).unwrap();
        let [before, peak, after] = [lag - 1, lag, lag + 1].map(|lag| correlation(channel, lag));
        lag as f64 + 0.5 * (before - after) / (before - 2.0 * peak + after)
    };
    let capsules =
        [(45.0, 35.0), (-45.0, -35.0), (135.0, -35.0), (-135.0, 35.0)].map(|(a, e)| unit_vector(a, e));
    let delays = [0, 1, 2, 3].map(|channel| delay(channel) - 9.0);
    [0, 1, 2].map(|axis| (0..4).map(|channel| -delays[channel] * capsules[channel][axis]).sum())
}

/// The angle between sound and label, sorted, over the frames in which one source is labelled. With `by_event`,
/// onsets are pooled for each event, as a reverberant room needs.
pub fn errors_deg(studio: &Studio, dataset: &str, format: &str, by_event: bool) -> Vec<f64> {
    let mut errors = Vec::new();
    for mixture in studio.mixtures(dataset) {
        let (audio, labels) = (mixture.audio(format), mixture.labels());
        let mut pooled = BTreeMap::<i64, ([f64; 3], [f64; 3])>::new();
        for rows in labels.chunk_by(|a, b| a[0] == b[0]).filter(|rows| rows.len() == 1) {
            let frame: Vec<&[f32]> =
                audio.iter().map(|channel| &channel[rows[0][0] as usize * FRAME..][..FRAME]).collect();
            let heard = match format {
                "foa" if by_event => onset_intensity(&audio, rows[0][0] as usize),
                "foa" => intensity(&frame),
                _ => time_differences(&frame),
            };
            let labelled = unit_vector(rows[0][3] as f64, rows[0][4] as f64);
            let (sum, _) =
                pooled.entry(rows[0][if by_event { 2 } else { 0 }]).or_insert(([0.0; 3], labelled));
            *sum = [0, 1, 2].map(|axis| sum[axis] + heard[axis]);
        }
        let dot = |a: [f64; 3], b: [f64; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
        errors.extend(pooled.into_values().filter(|(heard, _)| *heard != [0.0; 3]).map(
            |(heard, labelled)| {
                (dot(heard, labelled) / dot(heard, heard).sqrt()).min(1.0).acos().to_degrees()
            },
        ));
    }
    errors.sort_by(f64::total_cmp);
    assert!(errors.len() > 30);
    println!(
        "{dataset} {format}: median {:.1}°, 90 % within {:.1}°",
        errors[errors.len() / 2],
        errors[errors.len() * 9 / 10]
    );
    errors
}

pub fn assert_within(errors_deg: &[f64], median_deg: f64, ninth_decile_deg: f64) {
    assert!(
        errors_deg[errors_deg.len() / 2] < median_deg
            && errors_deg[errors_deg.len() * 9 / 10] < ninth_decile_deg
    );
}

#[test]
fn moving_events_in_tau_srir_are_where_the_labels_say_in_both_formats() {
    let studio = Studio::new();
    let summary = studio.run("--rirs TAU --format foa,mic --moving 1 --snr 30 --mixtures 8");
    assert_eq!(summary["moving_events"], summary["events"]);
    assert_within(&errors_deg(&studio, "out", "foa", false), 4.0, 8.0);
    assert_within(&errors_deg(&studio, "out", "mic", false), 4.0, 8.0);
}

#[test]
fn labels_are_taken_at_the_centre_of_their_frames() {
    let studio = Studio::new();
    // At 10° a frame, a label from the frame's start or end would be 5° off.
    studio.run("--moving 1 --set speed_deg_per_s=100 --polyphony 1 --noise none");
    assert_within(&errors_deg(&studio, "out", "foa", false), 2.5, 4.5);
}

#[test]
#[ignore = "needs SELDGEN_TEST_DATA"]
fn real_clips_in_real_rooms_are_where_the_labels_say() {
    let studio = Studio::new();
    // The banks' own direct sound is 4° to 7° from their positions (median), and up to 13°.
    let sofa = ["singleroomsrir-sofar", "generalfir-sofar", "singleroomsrir-spatialscaper"]
        .map(|kind| format!("sofa/audiobooth-{kind}.sofa"));
    let folders = ["audiobooth", "vislab", "mainchurch"].map(|room| format!("s3a-{room} --rir-format fuma"));
    for (index, rirs) in sofa.iter().chain(&folders).enumerate() {
        studio.run(&format!(
            "--rirs DATA/rirs/{rirs} --clips DATA/clips/office --duration 60 --polyphony 1 --mixtures 4 --out {index}"
        ));
        assert_within(&errors_deg(&studio, &index.to_string(), "foa", true), 10.0, 20.0);
    }
}

#[test]
#[ignore = "needs SELDGEN_TEST_DATA"]
fn a_real_fuma_bank_is_refused_without_its_format() {
    let studio = Studio::new();
    studio.refuses("--rirs DATA/rirs/s3a-audiobooth", 1, &["s3a-audiobooth", "`--rir-format fuma`"]);
    studio.run("--rirs DATA/rirs/s3a-audiobooth --trust-positions --mixtures 1");
}

#[test]
fn a_mirrored_bank_is_refused() {
    let studio = Studio::new();
    studio.write("ring/positions.csv", studio.read("ring/positions.csv").replace(".wav,", ".wav,-"));
    studio.refuses("", 1, &["positions.csv", "mirrored left to right"]);
}

#[test]
fn banks_in_other_conventions_and_rates_are_converted() {
    let studio = Studio::new();
    type Store = fn([f32; 4]) -> Vec<f32>;
    let fuma: Store = |[w, y, z, x]| vec![w / 2f32.sqrt(), x, y, z];
    let second_order_n3d: Store =
        |[w, y, z, x]| [vec![w], [y, z, x].map(|it| it * 3f32.sqrt()).to_vec(), vec![w; 5]].concat();
    for (name, store, rate_hz) in [("fuma", fuma, 44_100), ("n3d", second_order_n3d, 48_000)] {
        for index in 0..36u32 {
            let taps = response(f64::from(index) * 10.0, 10.0, 600, index.into());
            let stored: Vec<Vec<f32>> = (0..600).map(|n| store([0, 1, 2, 3].map(|c| taps[c][n]))).collect();
            let channels: Vec<Vec<f32>> =
                (0..stored[0].len()).map(|c| stored.iter().map(|tap| tap[c]).collect()).collect();
            write_wav(&studio.path(&format!("{name}/{index}.wav")), &channels, rate_hz);
        }
        studio.write(&format!("{name}/positions.csv"), studio.read("ring/positions.csv"));
    }
    studio.refuses("--rirs n3d", 1, &["`--rir-format acn-n3d`"]);
    studio.run("--rirs fuma n3d ring --rir-format fuma,acn-n3d,acn-sn3d --mixtures 6 --noise none");
    let rooms: Vec<_> = studio.mixtures("out").iter().map(|mixture| mixture.plan["room"].clone()).collect();
    assert!(["fuma", "n3d", "ring"].iter().all(|name| rooms.iter().filter(|room| room == name).count() == 2));
    assert_within(&errors_deg(&studio, "out", "foa", false), 3.0, 6.0);
}
