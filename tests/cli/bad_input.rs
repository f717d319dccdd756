//! Bad input is named, and nothing is written.

use std::fs;

use crate::support::*;

#[test]
fn a_bad_response_is_named_with_its_fault() {
    let studio = Studio::new();
    let mut with_nan = response(30.0, 10.0, 600, 0);
    with_nan[2][300] = f32::NAN;
    let cases = [
        (with_nan, "NaN"),
        (vec![vec![0.0; 600]; 4], "all zeros"),
        (vec![noise(0, 600, 0.1); 2], "binaural"),
    ];
    for (channels, cause) in cases {
        write_wav(&studio.path("ring/3.wav"), &channels, 24_000);
        studio.refuses("", 1, &["3.wav", cause]);
    }
    studio.write("ring/3.wav", &fs::read(studio.path("ring/4.wav")).unwrap()[..2000]);
    studio.refuses("", 1, &["3.wav", "cut short"]);
    fs::remove_file(studio.path("ring/3.wav")).unwrap();
    studio.refuses("", 1, &["positions.csv:5", "3.wav"]);
}

#[test]
fn a_bad_row_of_positions_is_named_by_line() {
    let studio = Studio::new();
    for (row, cause) in [
        ("1.wav,ten,10", "`ten`"),
        ("1.wav,10,95", "outside -90 to 90"),
        ("1.wav,10", "elevation_deg is empty"),
    ] {
        studio.write("ring/positions.csv", format!("file,azimuth,elevation\n0.wav,0,10\n{row}\n"));
        studio.refuses("", 1, &["positions.csv:3", cause]);
    }
}

#[test]
fn each_truncated_file_of_tau_srir_is_named() {
    let studio = Studio::new();
    let names = ["rirs_09_tb103.mat", "rirdata.mat", "measinfo.mat"];
    let whole = |name: &str| fs::read(format!("{}/TAU-SRIR_DB/{name}", tau_layout())).unwrap();
    for cut in names {
        names.iter().for_each(|name| studio.write(&format!("tau/{name}"), whole(name)));
        studio.write(&format!("tau/{cut}"), &whole(cut)[..whole(cut).len() / 2]);
        studio.refuses("--rirs tau", 1, &[cut, "truncated"]);
    }
    fs::remove_file(studio.path("tau/measinfo.mat")).unwrap();
    assert!(studio.run("--rirs tau --mixtures 1")["notices"].to_string().contains("no distance column"));
}

#[test]
fn an_empty_class_is_refused_unless_it_is_left_out() {
    let studio = Studio::new();
    studio.write("clips/drip/notes.txt", "to be recorded");
    studio.refuses("", 1, &["drip", "without audio"]);
    write_wav(&studio.path("clips/drip/silent.wav"), &[vec![0.0; 9000]], 24_000);
    studio.refuses("", 1, &["`drip` has no usable clip", "silent.wav"]);
    studio.refuses("--classes alarm,drop", 1, &["no clips of drop"]);
    studio.run("--classes alarm,bark --mixtures 1");
}

#[test]
fn inputs_that_do_not_fit_the_request_are_refused() {
    let studio = Studio::new();
    studio.refuses("--rirs nowhere", 1, &["nowhere"]);
    studio.refuses("--rirs clips", 1, &["holds no responses"]);
    studio.refuses("--clips clips/bark", 1, &["no class folders"]);
    studio.refuses("--format mic", 1, &["cannot give mic"]);
    studio.refuses("--rirs TAU --rooms gym", 1, &["no room `gym`", "bomb_shelter, tb103"]);
    studio.refuses("--noise clips/bark", 1, &["1.wav", "noise needs 4"]);
    studio.refuses("--interferers clips", 1, &["outside the target classes"]);
}

#[test]
fn settings_out_of_range_are_usage_errors() {
    let studio = Studio::new();
    let cases = [
        "--moving 1.5",
        "--moving nan",
        "--polyphony 0",
        "--duration 0.25",
        "--duration 1e9",
        "--hours 1e30",
        "--mixtures 0",
        "--snr 30..6",
        "--fold 10",
        "--subset ../up",
        "--shard 3/3",
    ];
    for words in cases {
        studio.refuses(
            words,
            2,
            &[words[2..].split(' ').next().unwrap().replace("hours", "mixtures").as_str()],
        );
    }
}

#[test]
#[ignore = "needs SELDGEN_TEST_DATA"]
fn other_matlab_files_in_the_place_of_tau_srirs_are_refused_by_name() {
    let studio = Studio::new();
    let folders = ["mat73", "matjl", "scipy"].map(|name| fs::read_dir(test_data(&format!("matlab/{name}"))));
    let files = folders.into_iter().flat_map(Result::unwrap).map(|entry| entry.unwrap().path());
    let files = Vec::from_iter(files.filter(|path| path.extension().is_some_and(|it| it == "mat")));
    assert_eq!(files.len(), 9);
    let own = studio.tree(&format!("{}/TAU-SRIR_DB", tau_layout()));
    for (file, name) in
        files.iter().flat_map(|file| ["rirdata.mat", "rirs_09_tb103.mat"].map(|it| (file, it)))
    {
        own.iter().for_each(|(name, bytes)| studio.write(&format!("tau/{name}"), bytes));
        studio.write(&format!("tau/{name}"), fs::read(file).unwrap());
        studio.refuses("--rirs tau", 1, &[name]);
    }
}

#[test]
#[ignore = "needs SELDGEN_TEST_DATA"]
fn real_sofa_files_that_are_not_room_responses_are_refused() {
    let studio = Studio::new();
    for (name, cause) in [
        ("hrir-surrey-16k", "binaural"),
        ("generalfir-python-sofa", "2 channels"),
        ("generalfir-fabian-ctf", "1 channel"),
    ] {
        studio.refuses(&format!("--rirs DATA/rirs/sofa/{name}.sofa"), 1, &[name, cause]);
    }
}
