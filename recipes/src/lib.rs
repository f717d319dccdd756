//! The recipes that are built into seldgen.

/// The name and TOML of each recipe for `seldgen synth`.
pub const SYNTH: [(&str, &str); 2] = [
    ("dcase-synthetic", include_str!("../synth/dcase-synthetic.toml")),
    ("dst-external", include_str!("../synth/dst-external.toml")),
];

/// The name and TOML of each recipe for `seldgen train`.
pub const TRAIN: [(&str, &str); 7] = [
    ("baseline-2022", include_str!("../train/baseline-2022.toml")),
    ("baseline-2023", include_str!("../train/baseline-2023.toml")),
    ("baseline-2024", include_str!("../train/baseline-2024.toml")),
    ("dst", include_str!("../train/dst.toml")),
    ("cst-former-front", include_str!("../train/cst-former-front.toml")),
    ("cst-former", include_str!("../train/cst-former.toml")),
    ("demo", include_str!("../train/demo.toml")),
];
