//! The recipes that are built into seldgen.

/// The name and TOML of each recipe for `seldgen synth`.
pub const SYNTH: [(&str, &str); 2] = [
    ("dcase-synthetic", include_str!("../synth/dcase-synthetic.toml")),
    ("dst-external", include_str!("../synth/dst-external.toml")),
];
