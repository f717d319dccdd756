//! The training loop.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use burn::tensor::{Device, Tensor};
use seldgen_core::seed::Seed;
use seldgen_core::{Error, Result};
use seldgen_dataset::{Examples, OwnedBatch, Prefetch};
use seldgen_kernels::Kernels;
use seldgen_models::{Model, Weights, to_device, to_host};

use crate::checkpoint::{Checkpoint, Epoch, Progress};
use crate::data::Overview;
use crate::evaluate::HeldOut;
use crate::folder::Folder;
use crate::optimiser::Optimiser;
use crate::predictor::Predictor;
use crate::schedule::Schedule;

const USUAL_CHECKPOINT_PERIOD: Duration = Duration::from_secs(60);
/// By default, training takes at least this many times as long as saving. EINV2's checkpoint has 1.7 GB.
const TRAINING_PER_SAVING: u32 = 30;

/// What a run reports as it goes.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// One more of so many recordings has its features.
    Features(usize),
    /// Training begins.
    Started {
        /// The run.
        overview: &'a Overview,
        /// The steps that were done before.
        done: u64,
        /// The steps that it was to have then.
        earlier_total: u64,
    },
    /// A step is done; the loss is the mean of its epoch so far.
    Step {
        /// Counted from 1.
        step: u64,
        /// The loss.
        loss: f64,
    },
    /// An epoch is done and scored.
    Epoch(&'a Epoch),
}

/// Whoever watches a run.
pub trait Observer: Sync {
    /// Is told of each event.
    fn tell(&self, event: Event);

    /// The signal that asks the run to save and stop, if one has come.
    fn signal(&self) -> Option<u8>;
}

/// A run's state, with the lists that each step changes on the device.
pub(crate) struct Trainer<'a> {
    /// The model, with the weights of the best epoch.
    best: Model,
    weights: Weights<Tensor<1>>,
    averages: Vec<Tensor<1>>,
    pub progress: Progress,
    saved_step: u64,
    /// The time in steps, waiting for batches included.
    pub stepping: Duration,
    setting: Setting<'a>,
}

/// What stays the same over a run.
pub(crate) struct Setting<'a> {
    pub examples: &'a Examples,
    /// What chooses the best epoch.
    pub held_out: HeldOut<'a>,
    pub schedule: Schedule,
    pub optimiser: Optimiser,
    pub seed: Seed,
    pub device: Device,
    pub loaders: NonZeroUsize,
    pub checkpoint_every: Option<Duration>,
    pub folder: &'a Folder,
    pub observer: &'a dyn Observer,
}

impl<'a> Trainer<'a> {
    /// Goes on from a checkpoint. `model` gives all but the weights.
    pub fn new(
        model: Model,
        Checkpoint { progress, weights, best, averages }: Checkpoint,
        setting: Setting<'a>,
    ) -> Self {
        Self {
            best: Model { weights: best, ..model },
            weights: weights.map(|values| to_device(values, &setting.device)),
            averages: averages.into_iter().map(|values| to_device(&values, &setting.device)).collect(),
            saved_step: progress.step,
            progress,
            stepping: Duration::ZERO,
            setting,
        }
    }

    /// Trains until `last_step` is done, or a signal comes, and saves.
    pub fn train_until(&mut self, last_step: u64) -> Result<()> {
        self.save()?;
        let outcome = self.steps_until(last_step);
        if matches!(outcome, Ok(()) | Err(Error::Interrupted { .. })) {
            self.save()?;
        }
        outcome
    }

    fn steps_until(&mut self, last_step: u64) -> Result<()> {
        let Setting { examples, loaders, checkpoint_every, .. } = self.setting;
        let (make, mut saved_at) = (|step| examples.batch(step), Instant::now());
        let mut period = checkpoint_every.unwrap_or(USUAL_CHECKPOINT_PERIOD);
        std::thread::scope(|scope| {
            let mut batches = Prefetch::new(scope, self.progress.step..last_step, loaders, &make);
            loop {
                // Before the step rather than after it, since a checkpoint may lie between an epoch and its scoring.
                if self.progress.step.is_multiple_of(examples.steps_per_epoch()) {
                    self.close_epoch()?;
                }
                let start = Instant::now();
                let Some(batch) = batches.next() else { return Ok(()) };
                self.heed_signal()?;
                self.step(batch?)?;
                self.stepping += start.elapsed();
                if saved_at.elapsed() >= period {
                    let start = Instant::now();
                    self.save()?;
                    period = checkpoint_every
                        .unwrap_or(USUAL_CHECKPOINT_PERIOD.max(TRAINING_PER_SAVING * start.elapsed()));
                    saved_at = Instant::now();
                }
            }
        })
    }

    fn step(&mut self, OwnedBatch { features, targets }: OwnedBatch) -> Result<()> {
        let (step, kernels) = (self.progress.step, Kernels::for_device(&self.setting.device));
        let seed = self.setting.seed.named("dropout").at(step);
        let gradient = self.best.network.gradient(kernels, &self.weights, features, targets.view(), seed);
        let loss = gradient.loss;
        if !loss.is_finite() {
            return Err(self.diverged(&format!("the loss is {loss} at step {}", step + 1)));
        }
        let rate = self.setting.schedule.rate_at(step, self.progress.total_steps);
        self.weights = self.setting.optimiser.step(
            self.best.network.parameters(),
            self.weights.trained.clone(),
            &mut self.averages,
            gradient,
            rate,
            step + 1,
        );
        self.progress.step += 1;
        self.progress.open_loss += f64::from(loss);
        self.setting.observer.tell(Event::Step { step: step + 1, loss: self.open_mean_loss() });
        Ok(())
    }

    fn open_mean_loss(&self) -> f64 {
        self.progress.open_loss / self.progress.open_steps() as f64
    }

    /// Scores the steps since the last epoch ended, if there are any.
    pub fn close_epoch(&mut self) -> Result<()> {
        if self.progress.open_steps() == 0 {
            return Ok(());
        }
        self.finite_checkpoint()?;
        let predictor = Predictor::plain(&self.best, self.model_weights());
        let scored = self.setting.held_out.score(&predictor, |_, _| self.heed_signal())?;
        let estimates = scored.map(|it| it.report.macro_average).unwrap_or_default();
        let step = self.progress.step;
        let epoch = Epoch {
            epoch: self.progress.epochs.len() + 1,
            step,
            rate: self.setting.schedule.rate_at(step - 1, self.progress.total_steps),
            loss: self.open_mean_loss(),
            scores: estimates.iter().map(|it| Some(it.value).filter(|value| value.is_finite())).collect(),
        };
        self.setting.observer.tell(Event::Epoch(&epoch));
        self.progress.epochs.push(epoch);
        self.progress.open_loss = 0.0;
        if self.progress.best().is_some_and(|best| best.step == step) {
            self.best.weights = self.model_weights().map(to_host);
        }
        Ok(())
    }

    /// An error if a signal has come. By the time that anyone sees it, the run is saved.
    pub fn heed_signal(&self) -> Result<()> {
        let state = || {
            format!(
                "stopped and saved after step {} of {}; repeat the command to go on",
                self.progress.step, self.progress.total_steps
            )
        };
        self.setting
            .observer
            .signal()
            .map_or(Ok(()), |signal| Err(Error::Interrupted { signal, state: state() }))
    }

    fn diverged(&self, cause: &str) -> Error {
        Error::Mismatch(format!(
            "{cause}. The checkpoint of step {} is intact, but going on would end the same way: try a lower schedule.rate, with another --out",
            self.saved_step
        ))
    }

    fn finite_checkpoint(&self) -> Result<Checkpoint> {
        let checkpoint = Checkpoint {
            progress: self.progress.clone(),
            weights: self.weights.map(to_host),
            best: self.best.weights.clone(),
            averages: self.averages.iter().map(to_host).collect(),
        };
        let cause =
            || self.diverged(&format!("the weights are not finite after step {}", self.progress.step));
        if checkpoint.is_finite() { Ok(checkpoint) } else { Err(cause()) }
    }

    fn save(&mut self) -> Result<()> {
        let folder = self.setting.folder;
        folder.write_checkpoint(&self.finite_checkpoint()?, self.setting.examples.steps_per_epoch())?;
        self.saved_step = self.progress.step;
        // The last step's metrics and model are written once they are final, and may be there already.
        if self.progress.step == self.progress.total_steps {
            return Ok(());
        }
        folder.write_metrics(&self.progress.epochs)?;
        // First weights would pass for a model.
        if self.progress.step > 0 { folder.write_model(&self.chosen_model()) } else { Ok(()) }
    }

    fn model_weights(&self) -> Weights<Tensor<1>> {
        self.setting.optimiser.model_weights(&self.weights, &self.averages)
    }

    /// The model as it is now.
    pub fn current_model(&self) -> Model {
        Model { weights: self.model_weights().map(to_host), ..self.best.clone() }
    }

    /// The model of the best epoch, or the current one if none is scored.
    pub fn chosen_model(&self) -> Model {
        if self.progress.best().is_some() { self.best.clone() } else { self.current_model() }
    }
}
