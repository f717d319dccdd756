//! Which clips are used, under which classes, and where they are labelled.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::*;

fn uses(studio: &Studio, dataset: &str) -> BTreeMap<String, usize> {
    let mut uses = BTreeMap::new();
    for mixture in studio.mixtures(dataset) {
        mixture
            .events()
            .iter()
            .for_each(|event| *uses.entry(event["clip"].as_str().unwrap().to_owned()).or_default() += 1);
    }
    uses
}

fn classes_in_labels(studio: &Studio, dataset: &str) -> Vec<i64> {
    let classes: BTreeSet<i64> =
        studio.mixtures(dataset).iter().flat_map(Mixture::labels).map(|row| row[1]).collect();
    classes.into_iter().collect()
}

#[test]
fn labels_follow_the_audible_part_at_any_rate_and_in_any_channel() {
    let studio = Studio::new();
    let parts = [(1.03, 0.0), (0.7, 0.3), (1.0, 0.0), (0.5, 0.3), (2.0, 0.0)];
    let sound: Vec<f32> = parts
        .iter()
        .flat_map(|&(seconds, amplitude)| noise(1, (seconds * 44_100.0) as usize, amplitude))
        .collect();
    write_wav(&studio.path("paused/beep/only.WAV"), &[vec![0.0; sound.len()], sound], 44_100);
    studio.run("--clips paused --polyphony 1 --duration 10 --noise none --mixtures 3");
    for mixture in studio.mixtures("out") {
        let labelled: BTreeSet<usize> = mixture.labels().iter().map(|row| row[0] as usize).collect();
        let energies: Vec<f64> = mixture.audio("foa")[0].chunks(FRAME).map(energy).collect();
        assert!((12..=14).contains(&(labelled.len() / mixture.events().len())));
        for (frame, &energy) in energies.iter().enumerate() {
            // An unlabelled frame may hold 20 ms of the end and the room's tail, a labelled one as little as 10 ms.
            let follows_label = frame > 0 && labelled.contains(&(frame - 1));
            assert!(
                if labelled.contains(&frame) { energy > 1e-3 } else { follows_label || energy < 1e-5 },
                "frame {frame}: {energy}"
            );
        }
    }
}

#[test]
fn classes_are_balanced_and_their_clips_used_evenly() {
    let studio = Studio::new();
    (5..=20).for_each(|take| {
        write_wav(&studio.path(&format!("clips/bark/{take}.wav")), &[noise(take, 9000, 0.1)], 24_000)
    });
    let summary = studio.run("--mixtures 30 --noise none");
    let spread = |counts: Vec<usize>| counts.iter().max().unwrap() - counts.iter().min().unwrap();
    assert!(spread(summary["events_per_class"].as_object().unwrap().values().map(count).collect()) <= 2);
    let uses = uses(&studio, "out");
    assert_eq!(uses.len(), 28);
    for class in ["alarm", "bark", "chime"] {
        assert!(
            spread(
                uses.iter().filter(|(clip, _)| clip.starts_with(class)).map(|(_, &count)| count).collect()
            ) <= 1
        );
    }
}

#[test]
fn the_test_fold_takes_the_test_split_of_folders() {
    let studio = Studio::new();
    studio.clips("inner", &["a/train", "a/Test set", "b/train", "b/test"]);
    studio.clips(
        "outer",
        &["audio/train/a", "audio/test/a", "audio/train/b", "audio/test/b", "audio/unsorted"],
    );
    studio.write("outer/audio/meta/notes.txt", "");
    for (clips, fold, split) in
        [("inner", 1, "train"), ("inner", 4, "test"), ("outer", 1, "train"), ("outer", 4, "test")]
    {
        let out = format!("{clips}{fold}");
        assert_eq!(
            studio.run(&format!("--clips {clips} --fold {fold} --out {out}"))["subsets"][0],
            format!("dev-{split}-synth")
        );
        assert!(uses(&studio, &out).keys().all(|clip| clip.to_lowercase().contains(split)));
        assert_eq!(classes_in_labels(&studio, &out), [0, 1]);
    }
}

#[test]
fn the_test_fold_does_not_inherit_the_training_split_from_saved_settings_or_plans() {
    let studio = Studio::new();
    studio.clips("split", &["a/train", "a/test"]);
    studio.run("--clips split");
    let summary = studio.run("--recipe out/seldgen/dev-train-synth/settings.toml --fold 4");
    assert!(!studio.read("out/seldgen/dev-test-synth/credits.csv").contains("train"));
    assert!(summary["notices"].to_string().contains("training and test share rooms"));
    studio.refuses("--plan out/seldgen/dev-train-synth --fold 4 --out other", 2, &["fold"]);
}

#[test]
fn nothing_that_may_be_a_target_becomes_an_interferer() {
    let studio = Studio::new();
    studio.clips("all", &["set/Knock", "set/hum", "Speech", "Ringtone", "voices"]);
    studio.write(
        "list.csv",
        "path,class,split\nall/voices/1.wav,male speech,train\nall/voices/2.wav,male speech,test\n",
    );
    studio.run("--clips list.csv --interferers all");
    let credits = studio.read("out/seldgen/dev-train-synth/credits.csv");
    let interferers: Vec<&str> = credits.lines().filter(|row| row.contains(",interferer,")).collect();
    assert!(
        interferers.len() == 6
            && interferers
                .iter()
                .all(|row| ["set/hum/", "voices/3", "voices/4"].iter().any(|start| row.starts_with(start)))
    );
}

#[test]
fn a_list_gives_splits_and_credits_and_no_source_is_on_both_sides() {
    let studio = Studio::new();
    let rows = [
        "\u{feff}My clips;;;;",
        "Path;Class;Split;Source ID;Credit",
        "clips\\alarm\\1.wav;Alarm;Train;x;=A. Person",
        "clips/alarm/2.wav;alarm;train;y;",
        "clips/alarm/3.wav;alarm;test;y;",
        ";;;;",
        "clips/bark/1.wav;bark;train;;",
        "clips/bark/2.wav;bark;;;",
    ];
    studio.write("list.csv", rows.join("\r\n"));
    studio.run("--clips list.csv");
    let credits = "clip,class,role,credit,licence\nclips/alarm/1.wav,Alarm,event,'=A. Person,\nclips/bark/1.wav,bark,event,,\n";
    assert_eq!(studio.read("out/seldgen/dev-train-synth/credits.csv"), credits);
}

#[test]
fn starss_names_keep_starss_indices_and_a_list_fixes_the_order() {
    let studio = Studio::new();
    studio.clips("starss", &["maleSpeech", "Knock", "doorCupboard"]);
    studio.run("--clips starss");
    studio.refuses("--clips starss --classes starss", 1, &["its clips were not these"]);
    assert_eq!(classes_in_labels(&studio, "out"), [1, 7, 12]);

    studio.clips("starss", &["stray"]);
    studio.refuses("--clips starss --out other", 1, &["stray", "--classes"]);
    let summary = studio.run("--clips starss --classes stray,knock --out listed");
    assert_eq!(
        summary["events_per_class"].as_object().unwrap().keys().collect::<Vec<_>>(),
        ["stray", "knock"]
    );

    studio.run("--clips starss --classes starss --moving 1 --out pinned");
    let moves_as_pinned =
        |event: &serde_json::Value| (event["stops"].as_array().unwrap().len() > 1) == (event["class"] == 1);
    assert!(studio.mixtures("pinned").iter().flat_map(Mixture::events).all(moves_as_pinned));
}

#[test]
fn a_few_bad_clips_are_skipped_and_named_but_many_are_an_error() {
    let studio = Studio::new();
    studio.write("clips/alarm/text.wav", "not audio");
    studio.write("clips/alarm/._1.wav", "litter");
    write_wav(&studio.path("clips/bark/silent.wav"), &[vec![0.0; 9000]], 24_000);
    let skipped = studio.run("--mixtures 1")["skipped_clips"].clone();
    assert_eq!([&skipped[0]["clip"], &skipped[1]["clip"]], ["alarm/text.wav", "bark/silent.wav"]);
    assert!(skipped[2].is_null() && skipped[1]["cause"].as_str().unwrap().ends_with("is silent"));
    (0..5).for_each(|index| studio.write(&format!("clips/chime/broken{index}.flac"), "fLaC"));
    studio.refuses("--out other", 1, &["7 of the 19 clips", "text.wav"]);
}

#[test]
fn a_large_library_is_decoded_as_needed_and_a_bad_clip_gives_way_to_another() {
    let studio = Studio::new();
    for index in 0..1200 {
        let amplitude = if index % 20 == 0 { 0.0 } else { 0.1 };
        write_wav(
            &studio.path(&format!("many/{}/{index}.wav", index % 3)),
            &[noise(index, FRAME, amplitude)],
            24_000,
        );
    }
    let summary = studio.run("--clips many --mixtures 2");
    assert!((1..30).contains(&summary["skipped_clips"].as_array().unwrap().len()));
    assert!(
        uses(&studio, "out")
            .keys()
            .all(|clip| clip[2..].trim_end_matches(".wav").parse::<u32>().unwrap() % 20 != 0)
    );
}

#[test]
#[ignore = "needs SELDGEN_TEST_DATA"]
fn real_flac_ogg_and_wav_clips_are_all_read() {
    let summary = Studio::new().run("--clips DATA/clips/clips.csv --split all --mixtures 1");
    assert_eq!(summary["skipped_clips"], serde_json::json!([]));
    assert_eq!(summary["events_per_class"].as_object().unwrap().len(), 19);
}

#[test]
fn a_long_clip_is_used_in_parts_whose_labels_leave_out_its_background() {
    let studio = Studio::new();
    // Loud and faint bursts of a second. By itself, a part with only faint ones would count their background as sound.
    let amplitude = |second: u64| [0.4, 0.04, 0.04, 0.04, 0.04][second as usize / 3 % 5];
    let second = |at: u64| noise(at, 16_000, if at.is_multiple_of(3) { amplitude(at) } else { 0.003 });
    write_wav(&studio.path("long/beep/1.wav"), &[(0..90).flat_map(second).collect()], 16_000);
    let synth = "--clips long --polyphony 1 --duration 8 --noise none --mixtures 12 --set max_event_s=5";
    for (out, words) in [("plain", ""), ("faster", "--set playback_speed=1.25")] {
        studio.run(&format!("{synth} {words} --out {out}"));
        let mut firsts = BTreeSet::new();
        for mixture in studio.mixtures(out) {
            firsts.extend(mixture.events().iter().map(|event| count(&event["variety"]["part"][0])));
            let labelled = Vec::from_iter(mixture.labels().iter().map(|row| row[0] as usize));
            assert!(labelled.chunk_by(|a, b| a + 1 == *b).all(|burst| burst.len() <= 11), "{labelled:?}");
            let energies: Vec<f64> = mixture.audio("foa")[0].chunks(FRAME).map(energy).collect();
            for event in mixture.events() {
                let own =
                    count(&event["onset_frame"])..count(&event["onset_frame"]) + count(&event["frames"]);
                let peak = energies[own.clone()].iter().copied().fold(0.0, f64::max);
                assert!(own.filter(|&at| energies[at] > 0.1 * peak).all(|at| labelled.contains(&at)));
            }
        }
        assert!(firsts.len() > 5 && firsts.last() > Some(&600), "{firsts:?}");
        studio.run(&format!("--plan {out} --out {out}-again --threads 1"));
        assert!(studio.tree(&format!("{out}/foa_dev")) == studio.tree(&format!("{out}-again/foa_dev")));
    }
}

#[test]
fn a_source_is_held_out_across_lists_and_a_test_subset_has_test_clips_in_any_fold() {
    let studio = Studio::new();
    let header = "path,class,split,source_id";
    studio
        .write("clips/train.csv", format!("{header}\nbark/1.wav,bark,train,rex\nbark/2.wav,bark,train,fido"));
    studio.write("clips/test.csv", format!("{header}\nbark/3.wav,bark,test,rex"));
    for (out, words, expected) in [("a", "", "1:bark/2.wav"), ("b", "--subset dev-test-mine", "2:bark/3.wav")]
    {
        studio.run(&format!("--clips clips/train.csv clips/test.csv --mixtures 2 --out {out} {words}"));
        assert_eq!(Vec::from_iter(uses(&studio, out).into_keys()), [expected]);
    }
}
