//! A disk that fills up, and two processes at one job.

use std::process::Stdio;

use crate::support::Studio;

/// Each with `OUT` for its output folder.
fn commands(studio: &Studio) -> Vec<&'static str> {
    studio.run("--out data --duration 11 --mixtures 5");
    #[allow(unused_mut, reason = "only a build that trains adds to it")]
    let mut commands = vec!["--mixtures 6 --out OUT", "features data --out OUT", "augment data --out OUT"];
    #[cfg(feature = "train")]
    {
        studio.write("tiny.toml", crate::train::TINY);
        studio.run("train tiny.toml --data data --cache cache --out run");
        commands
            .extend(["predict run data --out OUT", "train tiny.toml --data data --cache cache --out OUT"]);
    }
    commands
}

#[test]
fn a_write_that_fails_leaves_only_whole_files_and_the_command_then_goes_on() {
    let studio = Studio::new();
    for (number, words) in commands(&studio).into_iter().enumerate() {
        let [cut, whole] = ["cut", "whole"].map(|name| format!("{name}{number}"));
        studio.run(&words.replace("OUT", &whole));
        // Past the limit on a file's size a write fails half done, as on a full disk.
        let output =
            studio.limited("trap '' XFSZ; ulimit -f 8", &words.replace("OUT", &cut)).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && message.contains(&format!("error: {cut}/")),
            "{words}: {message}"
        );

        let expected = studio.tree(&whole);
        assert!(studio.tree(&cut).iter().all(|(name, bytes)| expected.get(name) == Some(bytes)), "{words}");
        studio.run(&words.replace("OUT", &cut));
        assert!(studio.tree(&cut) == expected, "{words}");
    }
}

fn twice_at_once(studio: &Studio, both: [&str; 2]) {
    let start = |words| studio.command(words).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    for child in both.map(start) {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{both:?}: {}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn two_processes_on_one_output_write_what_one_does() {
    let studio = Studio::new();
    // A run refuses a second process instead.
    for (number, words) in commands(&studio).into_iter().filter(|it| !it.starts_with("train")).enumerate() {
        let [shared, alone] = ["shared", "alone"].map(|name| format!("{name}{number}"));
        studio.run(&words.replace("OUT", &alone));
        twice_at_once(&studio, [words.replace("OUT", &shared).as_str(); 2]);
        assert!(studio.tree(&shared) == studio.tree(&alone), "{words}");
    }
}

#[test]
#[cfg(feature = "train")]
fn two_runs_fill_one_cache() {
    let studio = crate::train::with_data();
    let [alone, first, second] = [("alone", "own"), ("first", "shared"), ("second", "shared")]
        .map(|(run, cache)| format!("{} --out {run} --cache {cache}", crate::train::TRAIN));
    studio.run(&alone);
    twice_at_once(&studio, [&first, &second]);
    ["first", "second"].iter().for_each(|run| crate::train::assert_same_results(&studio, run, "alone"));
    assert!(studio.tree("shared") == studio.tree("own"));
}
