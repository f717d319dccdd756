//! The files of a run. The checkpoint is the truth, and is written first; all others follow from it.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use seldgen_core::staging::Staging;
use seldgen_core::{AtPath, Error, Result};
use seldgen_features::{Detection, detections_to_csv};
use seldgen_models::{Model, Weights};

use crate::checkpoint::{Checkpoint, Epoch, Identity};
use crate::settings::Settings;

const CHECKPOINTS: &str = "checkpoints";
const CHECKPOINT: &str = "checkpoints/last.safetensors";
const RECIPE: &str = "recipe.toml";
const METRICS: &str = "metrics.csv";
const SCORES: &str = "scores.json";
const PREDICTIONS: &str = "test-predictions";

/// The checkpoint that a run in `root` would go on from. Files that it would overwrite without one are an error.
pub(crate) fn find_checkpoint(
    root: &Path,
    identity: &Identity,
    lengths: &Weights<usize>,
) -> Result<Option<Checkpoint>> {
    if root.join(CHECKPOINT).exists() {
        return Checkpoint::read(&root.join(CHECKPOINT), identity, lengths);
    }
    match [Model::FILE_NAME, RECIPE, METRICS, SCORES, PREDICTIONS]
        .into_iter()
        .find(|name| root.join(name).exists())
    {
        Some(name) => Err(Error::input(
            root,
            format!("has {name} but no checkpoint to go on from. Give this run another --out"),
        )),
        None => Ok(None),
    }
}

/// A run's folder, which no other process trains in meanwhile.
pub(crate) struct Folder {
    root: PathBuf,
    pub identity: Identity,
    staging: Staging,
    _in_use: Option<File>,
}

impl Folder {
    pub fn claim(root: &Path, identity: Identity) -> Result<Self> {
        let checkpoints = root.join(CHECKPOINTS);
        fs::create_dir_all(&checkpoints).at(root)?;
        // Where the system cannot lock folders, the run goes on without.
        let handle = File::open(&checkpoints).ok();
        if let Some(Err(TryLockError::WouldBlock)) = handle.as_ref().map(File::try_lock) {
            return Err(Error::input(root, "is in use by another run"));
        }
        Ok(Self { root: root.to_owned(), identity, staging: Staging::new(root)?, _in_use: handle })
    }

    /// Removes what only a finished run has, since it is about to change.
    pub fn reopen(&self) -> Result<()> {
        let (scores, predictions) = (self.root.join(SCORES), self.root.join(PREDICTIONS));
        for (outcome, path) in
            [(fs::remove_file(&scores), &scores), (fs::remove_dir_all(&predictions), &predictions)]
        {
            outcome
                .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
                .at(path)?;
        }
        Ok(())
    }

    pub fn write_checkpoint(&self, checkpoint: &Checkpoint, steps_per_epoch: u64) -> Result<()> {
        checkpoint.write(&self.staging, &self.root.join(CHECKPOINT), &self.identity, steps_per_epoch)?;
        self.staging.write(
            &self.root.join(RECIPE),
            toml::to_string(&self.identity.settings).expect("settings are valid TOML"),
        )
    }

    pub fn write_model(&self, model: &Model) -> Result<()> {
        model.write(&self.staging, &self.root.join(Model::FILE_NAME))
    }

    pub fn write_metrics(&self, epochs: &[Epoch]) -> Result<()> {
        self.staging.write(&self.root.join(METRICS), metrics_csv(&self.identity.settings, epochs))
    }

    /// `name` is below the folder of predictions, without the extension.
    pub fn write_prediction(&self, name: &str, detections: &[Detection]) -> Result<()> {
        self.staging
            .write(&self.root.join(PREDICTIONS).join(format!("{name}.csv")), detections_to_csv(detections))
    }

    pub fn write_scores(&self, scores: &serde_json::Value) -> Result<()> {
        self.staging.write(&self.root.join(SCORES), format!("{scores:#}\n"))
    }
}

fn metrics_csv(settings: &Settings, epochs: &[Epoch]) -> String {
    let (metrics, protocol) = (settings.rule().metrics(), settings.protocol);
    let names: Vec<_> = metrics.iter().map(|metric| metric.name()).collect();
    let row = |Epoch { epoch, step, rate, loss, scores }: &Epoch| {
        let cell = |index: usize| {
            scores.get(index).copied().flatten().map_or(String::new(), |score| score.to_string())
        };
        let cells = (0..metrics.len()).map(cell).collect::<Vec<_>>().join(",");
        let scored_on = if scores.is_empty() { "" } else { protocol.chooses_epoch().name() };
        format!("{epoch},{step},{rate},{loss},{cells},{scored_on},{}\n", protocol.name())
    };
    epochs
        .iter()
        .map(row)
        .fold(format!("epoch,step,rate,loss,{},scored_on,protocol\n", names.join(",")), |csv, row| csv + &row)
}
