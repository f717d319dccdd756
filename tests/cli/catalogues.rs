//! FSD50K, AudioSet and ESC-50 in miniature, laid out as they are downloaded, and the recipes that use them.

use std::collections::BTreeSet;

use crate::support::*;

/// The rows of `credits.csv`, as `clip class`.
fn used(studio: &Studio, subset: &str, role: &str) -> Vec<String> {
    let credits = studio.read(&format!("{subset}/credits.csv"));
    let rows =
        credits.lines().map(|row| row.splitn(4, ',').collect::<Vec<_>>()).filter(|cells| cells[2] == role);
    rows.map(|cells| format!("{} {}", cells[0].trim_start_matches('\''), cells[1])).collect()
}

const TRAIN: &str = "out/seldgen/dev-train-synth";
const TEST: &str = "out/seldgen/dev-test-synth";

fn burst(studio: &Studio, name: &str) {
    write_wav(&studio.path(name), &[noise(name.len() as u64, 64_000, 0.2)], 16_000);
}

fn fsd50k(studio: &Studio) {
    let dev = r#"fname,labels,mids,split
1,"Knock,Door,Domestic_sounds_and_home_sounds","/m/07r4wb8,/m/02dgv,/t/dd00071",train
2,"Slam,Door,Domestic_sounds_and_home_sounds","/m/07rjzl8,/m/02dgv,/t/dd00071",val
3,"Chime,Bell,Musical_instrument,Music","/m/0f8s22,/m/0395lw,/m/04szw,/m/04rlf",train
4,"Laughter,Clapping,Hands","/m/01j3sz,/m/0l15bq,/m/0k65p",train
5,Domestic_sounds_and_home_sounds,/t/dd00071,train
6,"Bark,Dog,Animal","/m/05tny_,/m/0bt9lr,/m/0jbk",train
7,Speech,/m/09x0r,train
8,Walk_and_footsteps,/m/07pbtc8,train
9,"Purr,Cat,Animal","/m/02yds9,/m/01yrx,/m/0jbk",train
404,Walk_and_footsteps,/m/07pbtc8,train"#;
    studio.write("FSD50K/FSD50K.ground_truth/dev.csv", dev);
    studio.write("FSD50K/FSD50K.ground_truth/eval.csv", "fname,labels,mids\n20,Laughter,/m/01j3sz");
    studio.write("FSD50K/FSD50K.ground_truth/vocabulary.csv", "0,Knock,/m/07r4wb8");
    studio.write(
        "FSD50K/FSD50K.metadata/collection/collection_dev.csv",
        "fname,labels,mids\n5,Vacuum_cleaner,/m/0d31p\n",
    );
    let info = r#"{"1": {"title": "Door", "tags": [], "uploader": "uploader-1", "license": "CC0"}}"#;
    studio.write("FSD50K/FSD50K.metadata/dev_clips_info_FSD50K.json", info);
    (1..=9).for_each(|name| burst(studio, &format!("FSD50K/FSD50K.dev_audio/{name}.wav")));
    burst(studio, "FSD50K/FSD50K.eval_audio/20.wav");
}

fn audioset(studio: &Studio) {
    let list = |name: &str, rows: &str| {
        let comments = "# Segments csv\n# num_ytids=6, num_segs=6\n# YTID, start_seconds, end_seconds, positive_labels\n";
        studio.write(&format!("AudioSet/{name}_segments.csv"), format!("{comments}{rows}"));
    };
    let balanced = r#"--aaaaaaaaa, 30.000, 40.000, "/m/05zppz,/m/09x0r"
Yb_bbbbbbb_, 0.000, 10.000, "/m/04rlf,/m/05r5c"
ccccccccccc, 10.000, 20.000, "/m/07pbtc8"
ddddddddddd, 10.000, 20.000, "/m/01j3sz,/m/04rlf"
eeeeeeeeeee, 10.000, 20.000, "/m/01j3sz"
"#;
    list("balanced_train", balanced);
    list("eval", "fffffffffff, 0.000, 10.000, \"/m/07r4wb8\"\n");
    studio.write("AudioSet/unbalanced_train_segments.csv", "ggggggggggg,0,10,/m/02jz0l\n");
    let names = [
        "Y--aaaaaaaaa",
        "Yb_bbbbbbb_",
        "ccccccccccc_10000_20000",
        "Yddddddddddd",
        "Yfffffffffff",
        "Yggggggggggg_0.000_10.000",
    ];
    names.iter().for_each(|name| burst(studio, &format!("AudioSet/audio/{name}.wav")));
}

fn assert_noted(summary: &serde_json::Value, phrases: &[&str]) {
    assert!(
        phrases.iter().all(|phrase| summary["notices"].to_string().contains(phrase)),
        "{}",
        summary["notices"]
    );
}

#[test]
fn fsd50k_gives_starss_classes_by_the_most_specific_label() {
    let studio = Studio::new();
    fsd50k(&studio);
    let summary = studio.run("--clips FSD50K --interferers FSD50K");
    assert_eq!(
        used(&studio, TRAIN, "event"),
        ["1 knock", "2 door", "3 bell", "5 domestic_sounds", "8 footsteps"]
    );
    assert_eq!(used(&studio, TRAIN, "interferer"), ["6 Bark", "9 Purr"]);
    assert_noted(&summary, &["1 clip whose audio is missing", "1 clip that would have two classes"]);
    let credit = studio.read(&format!("{TRAIN}/credits.csv")).lines().nth(1).unwrap().to_owned();
    assert!(credit.contains("by uploader-1") && credit.ends_with(",CC0"), "{credit}");

    studio.run("--clips FSD50K --fold 4");
    assert_eq!(used(&studio, TEST, "event"), ["20 laughter"]);
    studio.run("--clips FSD50K/FSD50K.ground_truth/dev.csv --split dev-val --subset val");
    assert_eq!(used(&studio, "out/seldgen/val", "event"), ["2 door"]);
}

#[test]
fn merged_or_filtered_copies_of_fsd50ks_tables_keep_its_splits() {
    let studio = Studio::new();
    fsd50k(&studio);
    studio.write(
        "FSD50K/my_selection.csv",
        "fname,labels,mids\n8.0,Walk_and_footsteps,/m/07pbtc8\n20,Laughter,/m/01j3sz\n",
    );
    studio.run("--clips FSD50K/my_selection.csv");
    studio.run("--clips FSD50K --fold 4");
    assert_eq!(
        [used(&studio, TRAIN, "event"), used(&studio, TEST, "event")],
        [["8 footsteps"], ["20 laughter"]]
    );
}

#[test]
fn users_choose_classes_by_name_or_with_their_own_map() {
    let studio = Studio::new();
    fsd50k(&studio);
    studio.run("--clips FSD50K --classes dog,door");
    assert_eq!(used(&studio, TRAIN, "event"), ["2 door", "6 dog"]);

    let map = "[[class]]\nname = 'dog'\n[[class]]\nname = 'other animal'\nlabels = ['Animal']\n[parents]\nDog = ['/m/0jbk']\n";
    studio.write("animals.toml", map);
    studio.run("--clips FSD50K --classes animals.toml --out mapped");
    assert_eq!(used(&studio, "mapped/seldgen/dev-train-synth", "event"), ["6 dog", "9 other animal"]);
    studio.refuses("--clips FSD50K --classes unicorn --out none", 1, &["no clips of the wanted classes"]);
}

#[test]
fn audioset_is_read_under_each_downloaders_file_names() {
    let studio = Studio::new();
    audioset(&studio);
    let summary = studio.run("--clips AudioSet");
    let expected = [
        "--aaaaaaaaa male_speech",
        "Yb_bbbbbbb_ musical_instrument",
        "ccccccccccc footsteps",
        "ggggggggggg water_tap",
    ];
    assert_eq!(used(&studio, TRAIN, "event"), expected);
    assert_noted(&summary, &["1 clip whose audio is missing", "1 clip that would have two classes"]);
    studio.run("--clips AudioSet --fold 4");
    assert_eq!(used(&studio, TEST, "event"), ["fffffffffff knock"]);
}

#[test]
fn timed_labels_cut_events_out_of_a_segment_or_a_whole_video() {
    let studio = Studio::new();
    let rows = [
        (1.0, 1.6, "/m/05zppz"),
        (1.8, 4.0, "/m/05zppz"),
        (3.0, 5.0, "/m/01j3sz"),
        (0.0, 10.0, "/m/0jbk"),
        (7.0, 9.0, "/m/02dgv"),
        (7.0, 9.0, "/m/07r4wb8"),
    ];
    let rows: String = rows
        .iter()
        .map(|(start, end, label)| format!("aaaaaaaaaaa_30000\t{start}\t{end}\t{label}\n"))
        .collect();
    for (folder, lead_s) in [("segment", 0), ("video", 30)] {
        studio.write(
            &format!("{folder}/audioset_train_strong.tsv"),
            format!("segment_id\tstart_time_seconds\tend_time_seconds\tlabel\n{rows}"),
        );
        // In each second of the segment the pitch is 200 Hz higher, which shows where an event was cut from.
        let sample = |n: usize| {
            (std::f64::consts::TAU * 200.0 * (n / 24_000 + 1).saturating_sub(lead_s) as f64 * n as f64
                / 24_000.0)
                .sin() as f32
        };
        write_wav(
            &studio.path(&format!("{folder}/Yaaaaaaaaaaa.wav")),
            &[(0..(lead_s + 10) * 24_000).map(sample).collect()],
            24_000,
        );
        studio.run(&format!("--clips {folder} --out {folder}-out --polyphony 1 --moving 0 --noise none --duration 20 --mixtures 1"));
        let expected = ["@1.000-3.000 male_speech", "@4.000-5.000 laughter", "@7.000-9.000 knock"]
            .map(|event| format!("aaaaaaaaaaa{event}"));
        assert_eq!(used(&studio, &format!("{folder}-out/seldgen/dev-train-synth"), "event"), expected);
        let mixture = &studio.mixtures(&format!("{folder}-out"))[0];
        let omni = &mixture.audio("foa")[0];
        let heard = |event: &serde_json::Value| {
            let frame = &omni[(count(&event["onset_frame"]) + 3) * FRAME..][..FRAME];
            let cycles = frame.windows(2).filter(|pair| pair[0] < 0.0 && pair[1] >= 0.0).count();
            (count(&event["class"]), count(&event["frames"]), (cycles + 10) / 20 - 1)
        };
        assert_eq!(
            mixture.events().iter().map(heard).collect::<BTreeSet<_>>(),
            [(1, 20, 1), (4, 10, 4), (12, 20, 7)].into()
        );
    }
}

#[test]
fn esc50_holds_out_its_last_fold_and_every_take_of_a_source_in_it() {
    let studio = Studio::new();
    let mut table = "filename,fold,target,category,esc10,src_file,take\n".to_owned();
    for (fold, source, category) in
        [(1, 11, "dog"), (2, 12, "door_wood_knock"), (4, 13, "dog"), (5, 13, "dog"), (3, 14, "rain")]
    {
        table += &format!("{fold}-{source}-A-0.wav,{fold},0,{category},False,{source},A\n");
        burst(&studio, &format!("ESC-50-master/audio/{fold}-{source}-A-0.wav"));
    }
    studio.write("ESC-50-master/meta/esc50.csv", table);
    studio.run("--clips ESC-50-master");
    assert_eq!(used(&studio, TRAIN, "event"), ["1-11-A-0 dog", "2-12-A-0 door_wood_knock", "3-14-A-0 rain"]);
    studio.run("--clips ESC-50-master --fold 4");
    assert_eq!(used(&studio, TEST, "event"), ["5-13-A-0 dog"]);
    studio.run("--clips ESC-50-master --classes starss --out starss");
    assert_eq!(used(&studio, "starss/seldgen/dev-train-synth", "event"), ["2-12-A-0 knock"]);
}

#[test]
fn only_the_clips_that_are_dealt_are_decoded() {
    let studio = Studio::new();
    let rows: String = (0..900).map(|name| format!("{name},Knock,/m/07r4wb8,train\n")).collect();
    studio.write("big/dev.csv", format!("fname,labels,mids,split\n{rows}"));
    (0..900).for_each(|name| {
        write_wav(&studio.path(&format!("big/{name}.wav")), &[noise(name, FRAME, 0.1)], 24_000)
    });
    studio.run("--clips big --mixtures 2");
    let dealt = used(&studio, TRAIN, "event");
    assert!((100..200).contains(&dealt.len()));
    // Had any other been opened, it would be reported as skipped.
    (0..900)
        .filter(|name| !dealt.contains(&format!("{name} knock")))
        .for_each(|name| studio.write(&format!("big/{name}.wav"), "broken"));
    assert_eq!(studio.run("--clips big --mixtures 2 --out again")["skipped_clips"], serde_json::json!([]));
}

#[test]
fn the_dst_recipe_makes_six_unturned_hours_from_balanced_audioset() {
    let studio = Studio::new();
    audioset(&studio);
    let words = "--recipe dst-external --rirs TAU --clips AudioSet";
    assert_eq!(studio.run(&format!("{words} --dry-run"))["hours"], 6.0);
    studio.run(&format!("{words} --mixtures 2"));
    assert_eq!(used(&studio, "out/seldgen/dev-train-external", "event").len(), 3);
    assert!(
        studio
            .mixtures("out")
            .iter()
            .all(|mixture| mixture.plan["turn"].is_null() && mixture.audio("foa")[0].len() == 600 * FRAME)
    );
}

#[test]
fn the_official_recipe_makes_two_folds_that_share_no_room_and_no_clip() {
    let studio = Studio::new();
    fsd50k(&studio);
    let words = "--recipe dcase-synthetic --rirs TAU --clips FSD50K";
    let planned = studio.run(&format!("{words} --dry-run"));
    assert!(planned["mixtures"] == 1200 && planned["hours"] == 20.0);
    assert_noted(&planned, &["missing, so the others share their mixtures: 3, 4, 6, 8, 10"]);
    studio.refuses(&format!("{words} --subset one"), 2, &["a subset of its own"]);

    studio.run(&format!("{words} --mixtures 1"));
    let audio: Vec<String> = studio.tree("out/mic_dev").into_keys().collect();
    assert!(
        audio.len() == 2 && audio[0].contains("/fold1_room1_mix") && audio[1].contains("/fold2_room9_mix")
    );
    assert_eq!(used(&studio, "out/seldgen/dev-train-synth-fold2", "event"), ["20 laughter"]);
    assert_eq!(used(&studio, "out/seldgen/dev-train-synth-fold1", "event").len(), 5);
}

#[test]
#[ignore = "needs SELDGEN_TEST_DATA"]
fn real_tables_are_read_as_published_and_as_resaved() {
    let studio = Studio::new();
    let copy = |from: &str, to: &str| {
        studio.write(to, std::fs::read(test_data(&format!("catalogues/{from}"))).unwrap())
    };
    for (folder, name) in
        [("published", "balanced_train_segments.csv"), ("resaved", "balanced_train_segments.resaved.csv")]
    {
        copy(&format!("audioset/{name}"), &format!("{folder}/{name}"));
        copy("audioset/class_labels_indices.csv", &format!("{folder}/class_labels_indices.csv"));
        for row in studio.read(&format!("{folder}/{name}")).lines().filter(|row| !row.starts_with('#')) {
            write_wav(
                &studio.path(&format!("{folder}/Y{}.wav", &row[..11])),
                &[noise(0, FRAME, 0.1)],
                24_000,
            );
        }
        studio.run(&format!("--clips {folder} --out {folder}-out"));
    }
    assert!(studio.tree("published-out/metadata_dev") == studio.tree("resaved-out/metadata_dev"));
    studio.run("--clips published --classes Toothbrush,Goat --out named --mixtures 1");
    assert!(
        used(&studio, "named/seldgen/dev-train-synth", "event")
            .contains(&"--ZhevVpy1s Toothbrush".to_owned())
    );

    ["dev.csv", "eval.csv", "vocabulary.csv"]
        .iter()
        .for_each(|name| copy(&format!("fsd50k/{name}"), &format!("fsd/{name}")));
    burst(&studio, "fsd/64760.wav");
    studio.run("--clips fsd");
    assert_eq!(used(&studio, TRAIN, "event"), ["64760 musical_instrument"]);

    copy("esc50/esc50.csv", "esc/meta/esc50.csv");
    burst(&studio, "esc/audio/1-100032-A-0.wav");
    assert_noted(
        &studio.run("--clips esc --out esc-out --mixtures 1"),
        &["199 clips whose audio is missing"],
    );
}
