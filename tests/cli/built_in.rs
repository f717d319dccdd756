//! Simulated rooms, demo sounds, turned rooms, variety and stereo.

use std::collections::BTreeSet;
use std::fs;

use crate::directions::{assert_within, errors_deg};
use crate::support::*;

const BUILT_IN: &str = "--rirs builtin:shoebox:3 --clips builtin:demo";

#[test]
fn the_readme_command_needs_no_files_and_its_labels_are_true() {
    let studio = Studio::new();
    let summary = studio.run("--rirs builtin:shoebox --clips builtin:demo --duration 60");
    assert_eq!(summary["events_per_class"].as_object().unwrap().len(), 8);
    assert!(
        summary["mixtures"] == 10
            && count(&summary["moving_events"]) > 0
            && summary["notices"] == serde_json::json!([])
    );
    assert_eq!(studio.read("out/seldgen/dev-train-synth/rooms.csv").lines().count(), 101);

    studio.run("--rirs builtin:shoebox --clips builtin:demo --duration 60 --polyphony 1 --moving 0 --snr 30 --out static");
    assert_within(&errors_deg(&studio, "static", "foa", true), 10.0, 30.0);
}

#[test]
fn moving_sources_in_a_dry_simulated_room_are_where_the_labels_say_in_both_formats() {
    let studio = Studio::new();
    studio.run("--rirs builtin:shoebox:2 --set shoebox.rt60_s=0.1 --format foa,mic --moving 1 --noise none --mixtures 6");
    assert_within(&errors_deg(&studio, "out", "foa", false), 4.0, 10.0);
    assert_within(&errors_deg(&studio, "out", "mic", false), 4.0, 10.0);
}

#[test]
fn built_in_scenes_repeat_exactly_and_the_test_fold_has_its_own_rooms_and_clips() {
    let studio = Studio::new();
    let words =
        format!("{BUILT_IN} --mixtures 6 --playback-speed 0.8..1.2 --eq-db -6..6 --format foa,stereo");
    studio.run(&format!("{words} --threads 1"));
    studio.run(&format!("{words} --threads 4 --out again"));
    studio.run("--plan out --out replayed");
    assert!(studio.tree("again") == studio.tree("out") && studio.tree("replayed") == studio.tree("out"));

    studio.run(&format!("{words} --fold 4"));
    for table in ["rooms", "credits"] {
        let [train, test] =
            ["train", "test"].map(|split| studio.read(&format!("out/seldgen/dev-{split}-synth/{table}.csv")));
        assert!(test.lines().count() > 3 && test.lines().skip(1).all(|row| !train.contains(row)));
    }
}

#[test]
fn turning_covers_the_circle_from_one_position_and_is_only_for_foa() {
    let studio = Studio::new();
    studio.write("ring/positions.csv", "file,azimuth,elevation\n3.wav,30,10\n");
    let azimuths = |dataset: &str| {
        studio.mixtures(dataset).iter().flat_map(Mixture::labels).map(|row| row[3]).collect::<Vec<_>>()
    };
    studio.run("--mixtures 60 --duration 1 --polyphony 1 --noise none");
    assert_eq!(azimuths("out").iter().map(|azimuth| (azimuth + 180) / 45).collect::<BTreeSet<_>>().len(), 8);
    assert!(
        (20..40).contains(
            &studio.mixtures("out").iter().filter(|it| it.plan["turn"]["mirrored"] == true).count()
        )
    );
    assert_within(&errors_deg(&studio, "out", "foa", false), 2.0, 3.0);
    studio.run("--no-turn --out straight");
    assert!(azimuths("straight").iter().all(|&azimuth| azimuth == 30));

    studio.run("--rirs TAU --mixtures 1 --out turned");
    studio.refuses("--plan turned --format mic --out mic", 1, &["it is turned"]);
    studio.run("--rirs TAU --mixtures 1 --no-turn --out unturned");
    studio.run("--plan unturned --format mic --out mic");
}

#[test]
fn stereo_is_w_plus_and_minus_y_with_the_back_folded_onto_the_front() {
    let studio = Studio::new();
    studio.run("--format stereo,foa --mixtures 3 --snr -15");
    for mixture in studio.mixtures("out") {
        let (foa, stereo) = (mixture.audio("foa"), mixture.audio("stereo"));
        assert_eq!(stereo.len(), 2);
        for (channel, sign) in stereo.iter().zip([1.0, -1.0]) {
            assert!(
                (0..foa[0].len()).all(|n| (channel[n] - foa[0][n] - sign * foa[1][n]).abs() < 1.6 / 32768.0)
            );
        }
        let row = |row: &Vec<i64>| {
            let folded = (row[3] as f64).to_radians().sin().asin().to_degrees().round() as i64;
            format!("{},{},{},{folded},{},0\n", row[0], row[1], row[2], row[5])
        };
        let expected = "frame,class,source,azimuth,distance,onscreen\n".to_owned()
            + &mixture.labels().iter().map(row).collect::<String>();
        assert_eq!(fs::read_to_string(mixture.file("metadata_stereo_dev", "csv")).unwrap(), expected);
    }
    studio.run("--format stereo --mixtures 1 --out alone");
    assert!(!studio.path("alone/foa_dev").exists() && !studio.path("alone/metadata_dev").exists());
}

#[test]
fn a_changed_speed_changes_pitch_length_and_labels_together() {
    let studio = Studio::new();
    let tone: Vec<f32> =
        (0..20 * FRAME).map(|n| 0.3 * (std::f32::consts::TAU * (n % 24) as f32 / 24.0).sin()).collect();
    write_wav(&studio.path("tones/beep/1.wav"), &[tone], 24_000);
    studio.run("--clips tones --playback-speed 0.5..2 --eq-db -9..9 --polyphony 1 --moving 0 --duration 30 --mixtures 1 --noise none --set busy=0.4");
    let (mixture, mut speeds) = (&studio.mixtures("out")[0], BTreeSet::new());
    let (omni, labels) = (&mixture.audio("foa")[0], mixture.labels());
    for (source, event) in mixture.events().iter().enumerate() {
        let percent = count(&event["variety"]["speed_percent"]);
        let frames: Vec<usize> =
            labels.iter().filter(|row| row[2] == source as i64).map(|row| row[0] as usize).collect();
        assert!((frames.len() as f64 - 2000.0 / percent as f64).abs() < 1.0);
        let cycles = omni[frames[4] * FRAME..][..FRAME]
            .windows(2)
            .filter(|pair| pair[0] < 0.0 && pair[1] >= 0.0)
            .count();
        assert!(cycles.abs_diff(percent) <= 1 && event["variety"]["equaliser"].is_array());
        speeds.insert(percent);
    }
    assert!(speeds.len() > 3);
}

#[test]
fn unknown_built_ins_and_impossible_rooms_are_usage_errors() {
    let studio = Studio::new();
    studio.refuses("--rirs builtin:shoebox:0", 2, &["builtin:shoebox:N"]);
    studio.refuses("--clips builtin:zoo", 2, &["builtin:demo"]);
    studio.refuses(&format!("{BUILT_IN} --set shoebox.distance_m=3"), 2, &["6.4 m long and wide"]);
    studio.refuses(&format!("{BUILT_IN} --set shoebox.rt60=1"), 2, &["rt60_s"]);
    studio.refuses("--recipe dst", 1, &["dst-external"]);
}
