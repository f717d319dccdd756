//! From PyTorch's weights to a model.

use std::fs;
use std::io::Read;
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
    settings.prediction.validate(network.design().targets, 1)?;
    Ok(Model {
        prediction: settings.prediction.clone(),
        weights: read_state_dict(&network, state_dict)?,
        standardiser: read_statistics(statistics, settings.features)?,
        classes: classes.names().map(str::to_owned).collect(),
        padding: settings.padding,
        network,
    })
}

fn read_statistics(path: &Path, kind: Kind) -> Result<Standardiser> {
    // Far more than any statistics have, so that a large file of another kind is refused unread.
    let mut bytes = Vec::new();
    fs::File::open(path).and_then(|file| file.take(1 << 20).read_to_end(&mut bytes)).at(path)?;
    // scikit-learn's scalers, which the baselines use, hold f64.
    let narrowed = |_| Array3::<f64>::read_npy(&bytes[..]).map(|both| both.mapv(|value| value as f32));
    let wanted = [2, kind.channels(), kind.bins()];
    let wrong = |cause: String| {
        Error::input(
            path,
            format!("{cause}; it should be a .npy array of {wanted:?}, with means and then deviations"),
        )
    };
    match Array3::<f32>::read_npy(&bytes[..]).or_else(narrowed) {
        Err(error) => Err(wrong(format!("cannot be read ({error})"))),
        Ok(both) if both.shape() != wanted => Err(wrong(format!("has the shape {:?}", both.shape()))),
        Ok(both) => Standardiser::from_array(kind, both.view()).ok_or_else(|| {
            wrong("has a deviation that is not above 0, or a value that is not finite".into())
        }),
    }
}
