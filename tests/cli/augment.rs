//! `seldgen augment`.

use std::collections::BTreeSet;
use std::fs;

use crate::directions::{assert_within, errors_deg};
use crate::support::*;

#[test]
fn swapped_audio_is_where_the_swapped_labels_say_and_the_test_fold_is_untouched() {
    let studio = Studio::new();
    studio.run("--rirs TAU --format foa,mic --moving 0.5 --snr 30 --mixtures 2");
    studio.run("--rirs TAU --format foa,mic --fold 4 --mixtures 1");
    let original = studio.tree("out");
    for (swaps, formats) in [(8, &["foa", "mic"][..]), (16, &["foa"])] {
        let copy = format!("copy{swaps}");
        let summary = studio.run(&format!("augment out --swaps {swaps} --out {copy}"));
        assert!(
            summary["swapped"] == 2
                && summary["copied"] == 1
                && summary["formats"] == serde_json::json!(formats)
        );
        let labels = studio.tree(&format!("{copy}/metadata_dev/dev-train-synth"));
        assert_eq!(labels.into_values().collect::<BTreeSet<_>>().len(), 2 * swaps);
        for (name, bytes) in studio
            .tree(&copy)
            .iter()
            .filter(|(name, _)| !name.contains("_swap") && !name.ends_with("augment.toml"))
        {
            assert!(original[name] == *bytes, "{name}");
        }
        assert_eq!(studio.tree(&format!("{copy}/foa_dev/dev-test-synth")).len(), 1);
        formats.iter().for_each(|format| assert_within(&errors_deg(&studio, &copy, format, false), 4.0, 8.0));
    }
    assert!(
        studio.tree("out") == original && studio.path("copy8/seldgen/dev-train-synth/classes.toml").exists()
    );
}

#[test]
fn a_stopped_copy_goes_on_and_nothing_else_is_written_over() {
    let studio = Studio::new();
    studio.run("--mixtures 2");
    studio.run("augment out --out copy");
    let whole = studio.tree("copy");
    whole
        .keys()
        .filter(|name| name.contains("mix00002") && name.contains("swap07"))
        .for_each(|name| fs::remove_file(studio.path("copy").join(name)).unwrap());
    studio.run("augment out --out copy");
    fs::remove_dir_all(studio.path("copy/foa_dev")).unwrap();
    studio.run("augment out --out copy");
    assert!(studio.tree("copy") == whole);

    studio.refuses("augment out --out copy --swaps 16", 1, &["something other than this copy"]);
    studio.refuses("augment out --out out", 1, &["something other than this copy"]);
    studio.refuses("augment copy --out again", 1, &["swapped copy already"]);
    studio.refuses("augment clips --out again", 1, &["no foa_dev or mic_dev"]);
    studio.write("out/metadata_dev/dev-train-synth/fold1_room1_mix9.csv", "0,0,0,0,0\n");
    studio.refuses("augment out --out again", 1, &["mix9.csv", "no audio"]);
}
