//! Errors and settings, between Python's form and the crates'.

use std::io;
use std::path::Path;

use ndarray::ArrayView3;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use seldgen_augment::Config;
use seldgen_core::classes::{Choice, ClassSet};
use seldgen_core::recipe::Recipe;
use seldgen_core::span::Span;
use seldgen_core::{Error, Result};
use seldgen_features::{Form, Kind, Standardiser, Targets};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IntoDeserializer, value};

/// The exception for an error, with the command's message.
pub fn raised(error: Error) -> PyErr {
    match &error {
        Error::Io { cause, .. } => io::Error::new(cause.kind(), error.to_string()).into(),
        _ => PyValueError::new_err(error.to_string()),
    }
}

/// Keywords that were written as JSON, read as a recipe's keys are.
pub fn keywords<T: DeserializeOwned>(json: &str) -> Result<T> {
    let recipe: Recipe = serde_json::from_str(json).map_err(|error| Error::Setting(error.to_string()))?;
    recipe.parse()
}

/// The value that a recipe names by a word.
pub fn named<T: DeserializeOwned>(key: &str, word: &str) -> Result<T> {
    T::deserialize(word.to_lowercase().into_deserializer())
        .map_err(|error: value::Error| Error::Setting(format!("{key}: {error}")))
}

/// A count or an index, which must lie between two limits.
pub fn within(key: &str, value: i64, least: usize, most: usize) -> Result<usize> {
    Span::from(value as f64).require_within(key, least as f64..=most as f64).map(|()| value as usize)
}

pub fn class_list(choice: Option<&Choice>) -> Result<Option<ClassSet>> {
    choice.map(Choice::load).transpose()
}

/// Makes a class map's path independent of the folder that it was given in.
pub fn anchored(choice: Choice, folder: &Path) -> Choice {
    if let Choice::File(map) = choice { Choice::File(folder.join(map)) } else { choice }
}

/// The attributes of a `seldgen.Targets`.
#[derive(FromPyObject)]
pub struct TargetFields {
    classes: i64,
    form: String,
}

impl TargetFields {
    pub fn checked(&self) -> Result<Targets> {
        let classes = within("classes", self.classes, 1, u16::MAX.into())?;
        Ok(Targets { form: named::<Form>("form", &self.form)?, classes })
    }
}

/// The kind of features that have so many channels and bins.
pub fn kind_of(channels: usize, bins: usize) -> Result<Kind> {
    Kind::ALL.into_iter().find(|kind| (kind.channels(), kind.bins()) == (channels, bins)).ok_or_else(|| {
        Error::Mismatch(format!(
            "features are [channel, time, bin], and no kind has {channels} channels of {bins} bins"
        ))
    })
}

pub fn standardiser(kind: Kind, statistics: ArrayView3<f32>) -> Result<Standardiser> {
    Standardiser::from_array(kind, statistics).ok_or_else(|| {
        Error::Mismatch(format!(
            "the statistics of {} are finite means and deviations above 0, with the shape (2, {}, {})",
            kind.name(),
            kind.channels(),
            kind.bins()
        ))
    })
}

/// The `augment` key of a training recipe.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected \"dst\", \"none\" or a table")]
pub enum Augment {
    Name(String),
    Tables(Recipe),
}

impl Augment {
    pub fn config(self) -> Result<Config> {
        match self {
            Self::Name(name) => Config::named(&name),
            Self::Tables(tables) => {
                let mut merged = Recipe::from_fields(&Config::none())?;
                merged.merge(tables);
                merged.parse()
            }
        }
    }
}
