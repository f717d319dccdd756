//! The model file: all that prediction needs.

use std::path::Path;

use ndarray::Array3;
use seldgen_core::layout::RUN_MODEL;
use seldgen_core::staging::Staging;
use seldgen_core::{Error, Result, tensor_header};
use seldgen_features::{Extractor, Form, Kind, Padding, Standardiser, Targets};
use serde::{Deserialize, Serialize};

use crate::architecture::Architecture;
use crate::import::weights_of;
use crate::network::{Design, Network};
use crate::parameters::Weights;
use crate::prediction::Prediction;
use crate::tensor_file;

/// A network with its values.
#[derive(Clone, Debug)]
pub struct Model {
    /// The network.
    pub network: Network,
    /// Its values.
    pub weights: Weights,
    /// How its features are padded.
    pub padding: Padding,
    /// What its features are standardised with.
    pub standardiser: Standardiser,
    /// The name of each class.
    pub classes: Vec<String>,
    /// How it is asked, unless the user says otherwise.
    pub prediction: Prediction,
}

/// The statistics are here and not among the tensors, so that PyTorch loads the file as a state dict.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
    model: Architecture,
    features: Kind,
    padding: Padding,
    output: Form,
    classes: Vec<String>,
    /// [mean and deviation, channel, bin], flattened.
    statistics: Vec<f32>,
    #[serde(default, skip_serializing_if = "Prediction::is_default")]
    prediction: Prediction,
}

impl Model {
    /// The name of the model file in a run's folder.
    pub const FILE_NAME: &str = RUN_MODEL;

    /// How its features are made.
    pub fn extractor(&self) -> Extractor {
        Extractor { kind: self.network.design().features, padding: self.padding }
    }

    /// Reads a model file, or that of a run.
    pub fn read(path: &Path) -> Result<Self> {
        let path = &tensor_header::model_file(path)?;
        let (tensors, Description { model, features, padding, output, classes, statistics, prediction }) =
            tensor_file::read(path, "model file")?;
        let damaged = |cause: String| Error::input(path, format!("is damaged: {cause}"));
        if classes.is_empty() {
            return Err(damaged("it has no classes".into()));
        }
        let targets = Targets { form: output, classes: classes.len() };
        let network = Network::new(Design { architecture: model, features, targets })
            .map_err(|error| damaged(error.to_string()))?;
        let standardiser = Array3::from_shape_vec((2, features.channels(), features.bins()), statistics)
            .ok()
            .and_then(|both| Standardiser::from_array(features, both.view()))
            .ok_or_else(|| damaged("its statistics do not fit its features".into()))?;
        prediction.validate(targets, 1).map_err(|error| damaged(error.to_string()))?;
        Ok(Self {
            prediction,
            weights: weights_of(&network, tensors).map_err(damaged)?,
            network,
            padding,
            standardiser,
            classes,
        })
    }

    /// Writes the model file.
    pub fn write(&self, staging: &Staging, path: &Path) -> Result<()> {
        let Design { architecture, features, targets } = self.network.design();
        let description = Description {
            model: architecture,
            features,
            padding: self.padding,
            output: targets.form,
            classes: self.classes.clone(),
            prediction: self.prediction.clone(),
            statistics: self.standardiser.to_array().into_iter().collect(),
        };
        let tensors = self.network.parameters().iter();
        let tensors = tensors
            .map(|it| (it.name.as_str(), it.shape.clone(), &self.weights.list(it.list)[it.range.clone()]));
        tensor_file::write(staging, path, &description, tensors)
    }
}
