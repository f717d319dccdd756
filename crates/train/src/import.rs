//! From PyTorch's weights to a model.

use std::fs;
use std::path::Path;

use ndarray::Array3;
use ndarray_npy::ReadNpyExt;
use seldgen_core::classes::Choice;
use seldgen_core::{AtPath, Error, Result};
use seldgen_features::{Kind, Standardiser};
use seldgen_models::{Model, read_state_dict};

use crate::settings::Settings;

/// The model with a state dict's weights, the network and classes of `settings`, and the statistics in a `.npy` file.
pub fn import(state_dict: &Path, settings: &Settings, statistics: &Path) -> Result<Model> {
    let classes = settings.classes.as_ref().unwrap_or(&Choice::Starss).load()?;
    let network = settings.network(classes.classes().len())?;
    Ok(Model {
        weights: read_state_dict(&network, state_dict)?,
        standardiser: read_statistics(statistics, settings.features)?,
        classes: classes.names().map(str::to_owned).collect(),
        padding: settings.padding,
        network,
    })
}

fn read_statistics(path: &Path, kind: Kind) -> Result<Standardiser> {
    let bytes = fs::read(path).at(path)?;
    // scikit-learn's scalers, which the baselines use, hold f64.
    let narrowed = |_| Array3::<f64>::read_npy(&bytes[..]).map(|both| both.mapv(|value| value as f32));
    let both = Array3::<f32>::read_npy(&bytes[..]).or_else(narrowed).ok();
    both.and_then(|both| Standardiser::from_array(kind, both.view())).ok_or_else(|| {
        let (channels, bins) = (kind.channels(), kind.bins());
        Error::input(
            path,
            format!("is not a .npy array of [2, {channels}, {bins}], with means and then deviations above 0"),
        )
    })
}
