//! Files and folders as people really have them.

use std::fs;

use crate::support::Studio;

/// As a spreadsheet saves a table where the comma is the decimal sign.
fn resaved(title: &str, header: &str, rows: impl Iterator<Item = String>) -> String {
    format!("\u{feff}{title};;\r\n;;\r\n{header}\r\n{}\r\n;;\r\n", Vec::from_iter(rows).join("\r\n\r\n"))
}

#[test]
fn tables_as_spreadsheets_save_them_give_the_clean_ones_mixtures_and_scores() {
    let studio = Studio::new();
    let clips =
        ["alarm", "bark", "chime"].into_iter().flat_map(|class| (1..=4).map(move |take| (class, take)));
    let clean = clips.clone().map(|(class, take)| format!("{class}/{take}.wav,{class}\n"));
    studio.write("clips/list.csv", format!("path,class\n{}", String::from_iter(clean)));
    let synth = "--clips clips/list.csv --mixtures 3 --moving 0.5 --out";
    studio.run(&format!("{synth} clean"));

    let ring = ["café", "Cafe\u{301}", " CAFÉ "];
    let rows = (0..36).map(|at| format!(" {at}.wav ;{},0;10,00;2;{}", 10 * at, ring[at % 3]));
    studio.write(
        "ring/positions.csv",
        resaved("Room 1", "File;Azimuth (deg);ELEVATION;Distance;Trajectory", rows),
    );
    let rows = clips.map(|(class, take)| format!("\"{class}/{take}.wav\"; {class} ;"));
    studio.write("clips/list.csv", resaved("Our clips", "Path;Class;Notes", rows));
    studio.run(&format!("{synth} untidy"));
    for folder in ["foa_dev", "metadata_dev"] {
        assert!(
            studio.tree(&format!("clean/{folder}")) == studio.tree(&format!("untidy/{folder}")),
            "{folder}"
        );
    }

    for (name, bytes) in studio.tree("clean/metadata_dev/dev-train-synth") {
        let text = String::from_utf8(bytes).unwrap();
        let rows = text.lines().map(|row| row.replace(',', ",0;"));
        studio.write(
            &format!("saved/{name}"),
            resaved("Labels", "Frame;Class;Source;Azimuth;Elevation;Distance", rows),
        );
    }
    let score = |folder: &str| studio.run(&format!("score --rule 2024 --ref clean --pred {folder}"));
    assert_eq!(score("saved"), score("untidy"));
}

#[test]
#[cfg(unix)]
fn litter_and_links_in_folders_change_nothing() {
    let studio = Studio::new();
    studio.run("--mixtures 3 --out data");
    let results = |suffix: &str| {
        studio.run(&format!("--mixtures 3 --out again{suffix}"));
        studio.run(&format!("features data --out features{suffix}"));
        let audio = studio.tree(&format!("again{suffix}/foa_dev"));
        (audio, studio.tree(&format!("features{suffix}")), studio.run("score --ref data --pred data"))
    };
    let clean = results("1");
    for folder in ["ring", "clips/bark", "data/foa_dev/dev-train-synth", "data/metadata_dev/dev-train-synth"]
    {
        let elsewhere = studio.path(&format!("my disk/{folder}"));
        fs::create_dir_all(elsewhere.parent().unwrap()).unwrap();
        fs::rename(studio.path(folder), &elsewhere).unwrap();
        std::os::unix::fs::symlink(elsewhere, studio.path(folder)).unwrap();
        for name in [".DS_Store", "._1.wav", "._a.csv", "Thumbs.db", "__MACOSX/1.wav", "../.DS_Store"] {
            studio.write(&format!("{folder}/{name}"), "litter");
        }
    }
    assert!(results("2") == clean);
}
