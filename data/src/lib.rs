//! The class maps that are built into seldgen.

/// The 13 classes of STARSS22 and STARSS23, as a class map in TOML.
pub const STARSS_CLASSES: &str = include_str!("../classes/starss.toml");
