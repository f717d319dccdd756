//! A run from its settings and data to its scores.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use seldgen_augment::{Layout, Pipeline};
use seldgen_core::Result;
use seldgen_core::seed::Seed;
use seldgen_core::staging::Staging;
use seldgen_dataset::{Cached, Examples, FeatureCache, Recording, Role};
use seldgen_features::Standardiser;
use seldgen_kernels::Kernels;
use seldgen_metrics::Outcome as Scores;
use seldgen_models::{DeviceName, Model, Network};

use crate::checkpoint::{Checkpoint, Epoch, Identity};
use crate::data::{Data, Overview};
use crate::evaluate::HeldOut;
use crate::folder::{Folder, find_checkpoint};
use crate::predictor::Predictor;
use crate::settings::Settings;
use crate::trainer::{Event, Observer, Setting, Trainer};

/// Where and how a run takes place. None of it changes what is computed, beyond a device's rounding and masks.
#[derive(Clone, Debug)]
pub struct Options {
    /// The run's folder.
    pub out: PathBuf,
    /// The folder of features; without it, `cache` in the run's.
    pub cache: Option<PathBuf>,
    /// What computes.
    pub device: DeviceName,
    /// Pauses the run once it has done so many steps.
    pub pause_after: Option<u64>,
    /// The time between checkpoints; without it, a minute, or longer if saving is slow.
    pub checkpoint_every: Option<Duration>,
}

impl Options {
    /// The folder of features.
    pub fn cache_folder(&self) -> PathBuf {
        self.cache.clone().unwrap_or_else(|| self.out.join("cache"))
    }
}

/// How a run ended.
#[derive(Clone, Debug)]
pub enum Ending {
    /// Before its last step, as it was asked to.
    Paused,
    /// After its last step, with the model's scores on the test fold if there is one.
    Finished(Option<Box<Scores>>),
}

/// What a run did.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// What it is made of.
    pub overview: Overview,
    /// The step of the checkpoint that it went on from.
    pub resumed_from_step: Option<u64>,
    /// The steps that are done.
    pub step: u64,
    /// Over this process's steps, with the time for their batches but not for scoring or saving.
    pub examples_per_second: Option<f64>,
    /// The name of the kernels that ran.
    pub kernels: &'static str,
    /// The last epoch.
    pub last: Option<Epoch>,
    /// The best epoch, if any was scored. It is the model's, unless the run is paused.
    pub best: Option<Epoch>,
    /// How it ended.
    pub ending: Ending,
}

/// Settings and data that fit each other.
pub struct Job {
    identity: Identity,
    options: Options,
    data: Data,
    network: Network,
}

impl Job {
    /// Reads the labels and checks all that it can without writing anything.
    pub fn new(settings: Settings, datasets: &[PathBuf], options: Options) -> Result<Self> {
        let data = Data::open(datasets, &settings)?;
        let (network, identity) = (settings.network(data.classes.classes().len())?, data.identity(settings));
        find_checkpoint(&options.out, &identity, network.lengths())?;
        Ok(Self { identity, options, data, network })
    }

    /// Checks settings against data, for a run whose folder is not chosen yet.
    pub fn preview(settings: Settings, datasets: &[PathBuf]) -> Result<(Identity, Overview)> {
        let data = Data::open(datasets, &settings)?;
        let overview = data.stated_overview(&settings)?;
        Ok((data.identity(settings), overview))
    }

    /// All that decides its result.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// The settings, with the data's classes.
    pub fn settings(&self) -> &Settings {
        &self.identity.settings
    }

    /// What the run would be made of, going by the audio files' headers.
    pub fn overview(&self) -> Result<Overview> {
        self.data.stated_overview(self.settings())
    }

    /// Trains, from the checkpoint if there is one, and scores the model.
    pub fn run(&self, observer: &dyn Observer) -> Result<Outcome> {
        let (settings, options) = (self.settings(), &self.options);
        // What can be refused is refused before the folder is made.
        let device = options.device.open()?;
        self.overview()?;
        let folder = Folder::claim(&options.out, self.identity.clone())?;
        let found = find_checkpoint(&options.out, &self.identity, self.network.lengths())?;
        let resumed_from_step = found.as_ref().map(|it| it.progress.step);

        if let Some(fresh) = &self.data.fresh {
            fresh.synthesizer().bank().spill_into(Staging::new(&options.out)?);
        }
        let cached = self.fill_cache(observer)?;
        let overview = self.data.overview(settings, &Vec::from_iter(cached.iter().map(|it| it.frames)))?;
        let having = |wanted: Role| {
            let all = self.data.recordings.iter().zip(&cached);
            all.filter(|((_, role), _)| *role == wanted)
                .map(|((it, _), cached)| (it, cached.clone()))
                .collect::<Vec<_>>()
        };
        let held_out =
            |role| HeldOut { recordings: having(role), classes: &self.data.classes, rule: settings.rule() };
        let (seed, standardiser) = (Seed::new(settings.seed).named("train"), self.standardiser(&cached)?);
        let layout = Layout { kind: settings.features, targets: self.network.design().targets };
        let pipeline =
            Pipeline::new(settings.augment.clone(), settings.features, Some(standardiser.clone()))?;
        let examples = Examples::new(
            having(Role::Train),
            self.data.fresh.clone(),
            layout,
            self.data.shape,
            pipeline,
            seed,
        )?;

        let mut checkpoint = found.unwrap_or_else(|| {
            let drawn = || self.network.first_weights(seed.named("weights"));
            Checkpoint::first(
                self.data.start.as_ref().map_or_else(drawn, |it| it.weights.clone()),
                settings.optimiser,
            )
        });
        let (first_step, total_steps) = (checkpoint.progress.step, overview.total_steps);
        let earlier_total = std::mem::replace(&mut checkpoint.progress.total_steps, total_steps);
        let test = held_out(Role::Test);
        if first_step < total_steps {
            if options.device != DeviceName::Cpu {
                let batch = examples.batch(first_step)?;
                self.network.cross_check(
                    &device,
                    &checkpoint.weights,
                    &batch.features,
                    batch.targets.view(),
                )?;
            }
            folder.reopen(test.recordings.iter().map(|(recording, _)| test.prediction_name(recording)))?;
        }
        let model = Model {
            network: self.network.clone(),
            weights: Default::default(),
            padding: settings.padding,
            standardiser,
            classes: self.data.class_names(),
            prediction: settings.prediction.clone(),
        };
        let setting = Setting {
            examples: &examples,
            held_out: held_out(settings.protocol.chooses_epoch()),
            schedule: settings.schedule,
            optimiser: settings.optimiser,
            seed,
            device: device.clone(),
            loaders: loaders_for(options.device),
            checkpoint_every: options.checkpoint_every,
            folder: &folder,
            observer,
        };
        let mut trainer = Trainer::new(model, checkpoint, setting);
        observer.tell(Event::Started { overview: &overview, done: first_step, earlier_total });
        trainer.train_until(options.pause_after.unwrap_or(u64::MAX).min(total_steps))?;

        let ending = if trainer.progress.step < total_steps {
            folder.write_model(&trainer.current_model())?;
            Ending::Paused
        } else {
            // The part of an epoch is scored but not saved in the checkpoint, since a longer run would not end it here.
            trainer.close_epoch()?;
            let mut model = trainer.chosen_model();
            if settings.tune_thresholds {
                let predictor = Predictor::new(&model, &device);
                model.prediction.thresholds =
                    held_out(Role::Validation).best_thresholds(&predictor, || trainer.heed_signal())?;
            }
            folder.write_metrics(&trainer.progress.epochs)?;
            folder.write_model(&model)?;
            Ending::Finished(
                self.test(&test, &Predictor::new(&model, &device), &folder, &trainer)?.map(Box::new),
            )
        };
        let (step, seconds) = (trainer.progress.step, trainer.stepping.as_secs_f64());
        Ok(Outcome {
            resumed_from_step,
            step,
            examples_per_second: (step > first_step)
                .then(|| (step - first_step) as f64 * settings.batch as f64 / seconds),
            kernels: Kernels::for_device(&device).name(),
            last: trainer.progress.epochs.last().cloned(),
            best: trainer.progress.best().cloned(),
            ending,
            overview,
        })
    }

    fn fill_cache(&self, observer: &dyn Observer) -> Result<Vec<Cached>> {
        let folder = self.options.cache_folder();
        let recordings: Vec<&Recording> =
            self.data.recordings.iter().map(|(recording, _)| recording).collect();
        FeatureCache { folder, extractor: self.settings().extractor() }
            .fill(&recordings, |_| observer.tell(Event::Features(recordings.len())))
    }

    fn standardiser(&self, cached: &[Cached]) -> Result<Standardiser> {
        if let Some(model) = &self.data.start {
            return Ok(model.standardiser.clone());
        }
        let has_stored = self.data.recordings.iter().any(|(_, role)| *role == Role::Train);
        let all = self.data.recordings.iter().zip(cached);
        let counted = all.filter(|((_, role), _)| self.settings().protocol.is_in_statistics(*role));
        let mut moments = Cached::total_moments(self.settings().features, counted.map(|(_, cached)| cached))?;
        if let Some(fresh) = self.data.fresh.as_ref().filter(|_| !has_stored) {
            moments.merge(&fresh.moments()?);
        }
        Ok(moments.standardiser())
    }

    fn test(
        &self,
        test: &HeldOut,
        predictor: &Predictor,
        folder: &Folder,
        trainer: &Trainer,
    ) -> Result<Option<Scores>> {
        let scores = test.score(predictor, |recording, detections| {
            trainer.heed_signal()?;
            folder.write_prediction(&test.prediction_name(recording), detections)
        })?;
        if let Some(scores) = &scores {
            let mut document = scores.to_json();
            document["format_version"] = seldgen_core::FORMAT_VERSION.into();
            document["protocol"] = self.settings().protocol.name().into();
            document["step"] = trainer.progress.best().map_or(trainer.progress.step, |best| best.step).into();
            document["recordings"] = test.whereabouts();
            folder.write_scores(&document)?;
        }
        Ok(scores)
    }
}

/// The threads that make batches. One feeds many cores, but a GPU needs several.
fn loaders_for(device: DeviceName) -> NonZeroUsize {
    let threads_each = if matches!(device, DeviceName::Cpu | DeviceName::TchCpu) { 16 } else { 2 };
    NonZeroUsize::new((rayon::current_num_threads() / threads_each).min(8)).unwrap_or(NonZeroUsize::MIN)
}
