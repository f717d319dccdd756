//! What the command says of itself.

use crate::support::Studio;

#[test]
fn every_command_has_an_example_and_completions() {
    let studio = Studio::empty();
    let help = |words: &str| String::from_utf8(studio.command(words).output().unwrap().stdout).unwrap();
    let (overview, script) = (help("help"), studio.run("completions fish")["script"].to_string());
    let listed =
        overview.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|it| !it.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let names = Vec::from_iter(names.filter(|name| !["", "help"].contains(name)));
    assert!(names.len() >= 7, "{overview}");
    for name in names {
        assert!(help(&format!("{name} --help")).contains(&format!(":\n  seldgen {name} ")), "{name}");
        assert!(script.contains(&format!("subcommand {name}")), "{name}");
    }
}
