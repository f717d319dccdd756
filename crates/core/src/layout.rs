//! Where the files of a dataset lie.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::channels::Array;

/// The kinds of audio that a dataset holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// First-order Ambisonics.
    Foa,
    /// The tetrahedral array.
    Mic,
    /// Two cardioids that face left and right: W + Y and W - Y.
    Stereo,
}

impl Format {
    /// Every format.
    pub const ALL: [Self; 3] = [Self::Foa, Self::Mic, Self::Stereo];

    /// The four channels that this format is made from.
    pub fn array(self) -> Array {
        match self {
            Self::Foa | Self::Stereo => Array::Foa,
            Self::Mic => Array::Mic,
        }
    }

    /// The number of channels in a file.
    pub fn channels(self) -> usize {
        if self == Self::Stereo { 2 } else { 4 }
    }

    /// The folder, below a dataset's root, that has a folder of audio for each subset.
    pub fn audio_folder(self) -> String {
        format!("{self}_dev")
    }

    /// The same for labels.
    pub fn label_folder(self) -> &'static str {
        if self == Self::Stereo { "metadata_stereo_dev" } else { "metadata_dev" }
    }
}

impl From<Array> for Format {
    fn from(array: Array) -> Self {
        match array {
            Array::Foa => Self::Foa,
            Array::Mic => Self::Mic,
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::Stereo { f.write_str("stereo") } else { self.array().fmt(f) }
    }
}

/// The folder, below a dataset's root, in which seldgen records how each subset was made.
pub const PROVENANCE_FOLDER: &str = "seldgen";

/// In a run's folder, its model.
pub const RUN_MODEL: &str = "model.safetensors";
/// In a run's folder, its settings.
pub const RUN_RECIPE: &str = "recipe.toml";
/// In a run's folder, its scores on the test fold.
pub const RUN_SCORES: &str = "scores.json";
/// In a run's folder, its checkpoint.
pub const RUN_CHECKPOINT: &str = "checkpoints/last.safetensors";
/// In a run's folder, the table of its epochs.
pub const RUN_METRICS: &str = "metrics.csv";
/// In a run's folder, the predictions for the test fold.
pub const RUN_PREDICTIONS: &str = "test-predictions";

/// The fold that DCASE has tested on since 2022.
pub const TEST_FOLD: u8 = 4;

/// The paths of one subset of a dataset.
#[derive(Clone, Debug)]
pub struct SubsetPaths {
    /// The dataset's folder.
    pub root: PathBuf,
    /// The subset's name.
    pub subset: String,
}

impl SubsetPaths {
    /// The paths of `subset` in the dataset at `root`.
    pub fn new(root: &Path, subset: &str) -> Self {
        Self { root: root.to_owned(), subset: subset.to_owned() }
    }

    /// The name of a mixture's files. The official baselines read the fold from its fifth letter and ignore
    /// folders, so the subset is part of it.
    pub fn stem(&self, fold: u8, room_number: u32, mixture_number: u32) -> String {
        format!("fold{fold}_room{room_number}_mix{mixture_number:05}_{}", self.subset)
    }

    /// The folder of the subset's audio.
    pub fn audio_folder(&self, format: Format) -> PathBuf {
        self.root.join(format.audio_folder()).join(&self.subset)
    }

    /// The folder of the subset's labels.
    pub fn label_folder(&self, format: Format) -> PathBuf {
        self.root.join(format.label_folder()).join(&self.subset)
    }

    /// The folder that records how the subset was made.
    pub fn provenance(&self) -> PathBuf {
        self.root.join(PROVENANCE_FOLDER).join(&self.subset)
    }

    /// The fingerprints of the inputs that the subset was generated from.
    pub fn inputs(&self) -> PathBuf {
        self.provenance().join("inputs.toml")
    }

    /// The credits of its clips.
    pub fn credits(&self) -> PathBuf {
        self.provenance().join("credits.csv")
    }

    /// Whether seldgen generated it, or the subset that it is a copy of.
    pub fn is_generated(&self) -> bool {
        self.inputs().exists()
    }

    /// The records that stay true of a swapped copy.
    pub fn lasting_records(&self) -> [PathBuf; 3] {
        [self.classes(), self.credits(), self.inputs()]
    }

    /// The subset's class list.
    pub fn classes(&self) -> PathBuf {
        self.provenance().join("classes.toml")
    }
}
