//! From a recipe file and what overrides it to settings.

use std::path::Path;

use seldgen_core::recipe::Recipe;
use seldgen_core::{Error, Result, check_format_version, files};

use crate::settings::Settings;

/// The settings of a recipe, or the defaults, with each of `overrides` laid over them in turn. Paths in a recipe
/// are relative to its file, and those in overrides to the working directory.
pub fn resolve(recipe: Option<&Path>, overrides: &[Recipe]) -> Result<Settings> {
    overridden(&recipe.map(read).transpose()?.unwrap_or_default(), overrides)
}

/// The settings in a file.
pub(crate) fn read(path: &Path) -> Result<Settings> {
    // A later format may have other keys, so its version is looked at first.
    let version = files::read_toml::<Recipe>(path)?.0.get("format_version").and_then(toml::Value::as_integer);
    check_format_version(path, version.map_or(0, |version| version.try_into().unwrap_or(u32::MAX)))?;
    let mut settings: Settings = files::read_toml(path)?;
    settings.anchor_paths(path.parent().unwrap_or(Path::new("")));
    Ok(settings)
}

pub(crate) fn overridden(base: &Settings, overrides: &[Recipe]) -> Result<Settings> {
    let mut merged = Recipe::from_fields(base)?;
    for layer in overrides {
        for (key, rival) in [("mixtures", "hours"), ("hours", "mixtures")] {
            if layer.0.contains_key(key) {
                merged.0.remove(rival);
            }
        }
        merged.merge(layer.clone());
    }
    let mut settings: Settings = merged.parse()?;
    if settings.format_version > seldgen_core::FORMAT_VERSION {
        return Err(Error::Setting("format_version is higher than this seldgen's".into()));
    }
    settings.anchor_paths(Path::new(""));
    settings.validate()?;
    Ok(settings)
}
