//! The recipes that are built into seldgen.

/// The name and TOML of each recipe for `seldgen synth`.
pub const SYNTH: [(&str, &str); 2] = [
    ("dcase-synthetic", include_str!("../synth/dcase-synthetic.toml")),
    ("dst-external", include_str!("../synth/dst-external.toml")),
];

/// The name and TOML of each recipe for `seldgen train`.
pub const TRAIN: [(&str, &str); 11] = [
    ("baseline-2022", include_str!("../train/baseline-2022.toml")),
    ("baseline-2023", include_str!("../train/baseline-2023.toml")),
    ("baseline-2024", include_str!("../train/baseline-2024.toml")),
    ("dst", include_str!("../train/dst.toml")),
    ("dst-report", include_str!("../train/dst-report.toml")),
    ("cst-former-front", include_str!("../train/cst-former-front.toml")),
    ("cst-former", include_str!("../train/cst-former.toml")),
    ("resnet-conformer", include_str!("../train/resnet-conformer.toml")),
    ("einv2", include_str!("../train/einv2.toml")),
    ("best", include_str!("../train/best.toml")),
    ("demo", include_str!("../train/demo.toml")),
];

/// The name and TOML of each table for `seldgen reproduce`.
pub const TABLES: [(&str, &str); 6] = [
    ("dst-table3", include_str!("../tables/dst-table3.toml")),
    ("dst-table4", include_str!("../tables/dst-table4.toml")),
    ("dst-table5", include_str!("../tables/dst-table5.toml")),
    ("cst-table3", include_str!("../tables/cst-table3.toml")),
    ("cst-table4", include_str!("../tables/cst-table4.toml")),
    ("cst-table5", include_str!("../tables/cst-table5.toml")),
];
