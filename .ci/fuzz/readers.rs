//! Gives each input, as a file, to the reader that `READER` names, and uses what is read. Any error is fine; a panic,
//! a hang or much memory is not.

#![no_main]

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use seldgen_core::audio::{self, Encoding};
use seldgen_core::channels::Array;
use seldgen_core::classes::ClassSet;
use seldgen_core::recipe::Recipe;
use seldgen_core::{Result, tensor_header};
use seldgen_metrics::{Missing, Options, Rule};
use seldgen_rirs::{Bank, Request};
use seldgen_synth::{ClipSurvey, Plan, Synthesizer};
use tempfile::TempDir;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| drop(read(bytes)));

/// With what the readers expect beside their file.
static FOLDER: LazyLock<TempDir> = LazyLock::new(|| {
    let (folder, mut wav) = (tempfile::tempdir().unwrap(), Vec::new());
    audio::write_wav(&mut wav, &[0.0, 0.0, 0.0, 0.0, 0.5, 0.0, 0.0, 0.5], 4, Encoding::Pcm16).unwrap();
    for name in ["1.wav", "2.wav", "3.wav", "rirs_01_bomb_shelter.mat"] {
        fs::write(folder.path().join(name), &wav).unwrap();
    }
    folder
});

/// The inputs of the plans in `tests/data/stored/1/data/seldgen/dev-test-synth`.
static SYNTHESIZER: LazyLock<Synthesizer> = LazyLock::new(|| {
    let saved = "/../../tests/data/stored/1/data/seldgen/dev-test-synth/settings.toml";
    let saved = PathBuf::from(env!("CARGO_MANIFEST_DIR").to_owned() + saved);
    Synthesizer::new(seldgen_synth::resolve(Some(&saved), &[]).unwrap().remove(0)).unwrap()
});

fn read(bytes: &[u8]) -> Result<()> {
    let file = |name: &str| {
        let path = FOLDER.path().join(name);
        fs::write(&path, bytes).unwrap();
        path
    };
    match std::env::var("READER").unwrap_or_default().as_str() {
        "labels" => [Rule::Dcase2023, Rule::Dcase2024].into_iter().try_for_each(|rule| {
            let (path, options) =
                (file("a.csv"), Options { rule, missing: Missing::Error, columns: None, classes: None });
            seldgen_metrics::score_folders(&path, &path, &options).map(drop)
        }),
        "positions" => open_bank(file("positions.csv").parent().unwrap()),
        "clips" => ClipSurvey::of(&file("clips.csv"), &ClassSet::starss(), |_| ()).map(drop),
        "matlab" => open_bank(
            &[file("rirdata.mat"), file("measinfo.mat")][0].with_file_name("rirs_01_bomb_shelter.mat"),
        ),
        "sofa" => open_bank(&file("room.sofa")),
        "audio" => audio::read(&file("take.wav"), 10.0).map(drop),
        "recipe" => {
            let path = file("recipe.toml");
            drop((ClassSet::read(&path), Recipe::from_assignment(&String::from_utf8_lossy(bytes))));
            seldgen_synth::resolve(Some(&path), &[]).map(drop)
        }
        "plan" => {
            let plan = Plan::read(&file("plan.json"))?;
            // A long one is valid, but too slow to try.
            (plan.frames <= 20)
                .then(|| SYNTHESIZER.render(&plan).map(|_| SYNTHESIZER.labels(&plan)))
                .transpose()
                .map(drop)
        }
        "model" => tensor_header::read(&file("model.safetensors")).map(drop),
        other => panic!("READER is `{other}`"),
    }
}

fn open_bank(source: &Path) -> Result<()> {
    let (sources, arrays) = (vec![source.to_owned()], vec![Array::Foa]);
    Bank::open(&Request { sources, arrays, trust_positions: true, ..Request::default() }).map(drop)
}
