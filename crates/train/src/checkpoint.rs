//! All the state of a run, in one file.

use std::path::Path;

use seldgen_core::staging::Staging;
use seldgen_core::{Error, Result, names};
use seldgen_models::{Weights, tensor_file};
use serde::{Deserialize, Serialize};

use crate::optimiser::Optimiser;
use crate::settings::Settings;

/// What one pass over the training data gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// Counted from 1.
    pub epoch: usize,
    /// The steps up to its end.
    pub step: u64,
    /// The rate of its last step.
    pub rate: f64,
    /// The mean of its steps' losses.
    pub loss: f64,
    /// The macro average of each of the rule's metrics, on the recordings that choose the epoch. It is empty if there
    /// are none.
    pub scores: Vec<Option<f64>>,
}

/// How far a run has come.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// The steps that are done.
    pub step: u64,
    /// The steps that the run was to have.
    pub total_steps: u64,
    /// The sum of the losses since the last epoch ended.
    pub open_loss: f64,
    pub epochs: Vec<Epoch>,
}

impl Progress {
    /// The steps since the last epoch ended.
    pub fn open_steps(&self) -> u64 {
        self.step - self.epochs.last().map_or(0, |epoch| epoch.step)
    }

    /// The epoch with the best SELD score, which is each rule's last.
    pub fn best(&self) -> Option<&Epoch> {
        seldgen_metrics::best_epoch(&self.epochs, |epoch| *epoch.scores.last()?)
    }
}

/// All that decides a run's result. A run goes on from a checkpoint that shares all of it but the length.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    /// With the classes as a list.
    pub settings: Settings,
    /// Follows from the recordings and their labels, but not from where they lie.
    pub data_fingerprint: u64,
}

#[derive(Serialize, Deserialize)]
struct Description {
    identity: Identity,
    steps_per_epoch: u64,
    progress: Progress,
}

#[derive(Clone, Debug)]
pub(crate) struct Checkpoint {
    pub progress: Progress,
    pub weights: Weights,
    /// Those of [`Progress::best`]; the first ones while there is none.
    pub best: Weights,
    /// The state of the optimiser, in the order of [`Optimiser::lists`].
    pub averages: Vec<Vec<f32>>,
}

const WEIGHT_LISTS: [&str; 4] = ["trained", "running", "best.trained", "best.running"];

fn length_of(list: &str, lengths: &Weights<usize>) -> usize {
    if list.ends_with("running") { lengths.running } else { lengths.trained }
}

impl Checkpoint {
    pub fn first(weights: Weights, optimiser: Optimiser) -> Self {
        let lengths = weights.map(Vec::len);
        let averages = optimiser.lists().iter().map(|name| vec![0.0; length_of(name, &lengths)]).collect();
        Self { progress: Progress::default(), best: weights.clone(), weights, averages }
    }

    fn lists(&self) -> impl Iterator<Item = &Vec<f32>> {
        let Self { weights, best, averages, .. } = self;
        [&weights.trained, &weights.running, &best.trained, &best.running].into_iter().chain(averages)
    }

    pub fn is_finite(&self) -> bool {
        self.lists().flatten().all(|value| value.is_finite())
    }

    pub fn write(
        &self,
        staging: &Staging,
        path: &Path,
        identity: &Identity,
        steps_per_epoch: u64,
    ) -> Result<()> {
        let description =
            Description { identity: identity.clone(), steps_per_epoch, progress: self.progress.clone() };
        let names = WEIGHT_LISTS.into_iter().chain(identity.settings.optimiser.lists());
        let tensors = names.zip(self.lists()).map(|(name, values)| (name, vec![values.len()], &values[..]));
        tensor_file::write(staging, path, &description, tensors)
    }

    /// The checkpoint at `path`, unless it is of no steps at all. One of another run is refused.
    pub fn read(path: &Path, wanted: &Identity, lengths: &Weights<usize>) -> Result<Option<Self>> {
        let (mut tensors, Description { identity, steps_per_epoch, progress }) =
            tensor_file::read(path, "checkpoint")?;
        if progress.step == 0 {
            return Ok(None);
        }
        let refuse = |cause: String| {
            Error::input(path, format!("is of another run: {cause}. Give this one another --out"))
        };
        let differences = identity.settings.differences(&wanted.settings)?;
        let (our_steps, their_steps) =
            (wanted.settings.schedule.total_steps(steps_per_epoch), progress.total_steps);
        if !differences.is_empty() {
            return Err(refuse(format!("its {}", names::list(differences))));
        } else if identity.data_fingerprint != wanted.data_fingerprint {
            return Err(refuse("its recordings or labels are others, or came in another order, or it had other responses, clips or first weights".into()));
        } else if our_steps < their_steps {
            return Err(refuse(format!(
                "it has {their_steps} steps, not {our_steps}, and a run can only be made longer"
            )));
        }
        let mut take = |name: &str| {
            tensor_file::take(&mut tensors, name, &[length_of(name, lengths)])
                .map_err(|cause| Error::input(path, format!("is damaged: {cause}")))
        };
        let [trained, running, best_trained, best_running] = WEIGHT_LISTS.map(&mut take);
        let averages =
            wanted.settings.optimiser.lists().iter().map(|name| take(name)).collect::<Result<_>>()?;
        let (weights, best) = (
            Weights { trained: trained?, running: running? },
            Weights { trained: best_trained?, running: best_running? },
        );
        Ok(Some(Self { progress, weights, best, averages }))
    }
}
