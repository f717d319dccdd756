//! What a run learns from: its recordings, each with its role, its fresh mixtures, and the model that it starts from.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use seldgen_core::classes::{Choice, ClassSet};
use seldgen_core::recipe::Recipe;
use seldgen_core::seed::Seed;
use seldgen_core::{Error, FRAMES_PER_SECOND, Result, corpus, labels, names, parallel};
use seldgen_dataset::{Corpus, Fresh, FreshRun, FreshSettings, Protocol, Recording, Role, Shape};
use seldgen_features::{Targets, duration_s};
use seldgen_models::{CHUNK_FRAMES, Model};
use serde::Serialize;

use crate::checkpoint::Identity;
use crate::settings::Settings;

/// The recordings of one dataset and fold that have one role.
#[derive(Clone, Debug, Serialize)]
pub struct Part {
    /// The dataset, as it was given.
    pub data: String,
    /// The fold in their names.
    pub fold: Option<u32>,
    /// Their role.
    pub role: &'static str,
    /// How many they are.
    pub files: usize,
    /// Their length.
    pub hours: f64,
}

/// What a run is made of.
#[derive(Clone, Debug, Serialize)]
pub struct Overview {
    /// Its data.
    pub parts: Vec<Part>,
    /// The name of each class.
    pub classes: Vec<String>,
    /// The values that are trained.
    pub parameters: usize,
    /// The examples in a step.
    pub batch: usize,
    /// Those among them that are fresh.
    pub fresh: usize,
    /// The rooms that those are rendered in.
    pub fresh_rooms: usize,
    /// The steps in one pass over the training data.
    pub steps_per_epoch: u64,
    /// The steps of the whole run.
    pub total_steps: u64,
    /// The name of the protocol.
    pub protocol: &'static str,
    /// What the user should know.
    pub notices: Vec<String>,
}

pub(crate) struct Data {
    datasets: Vec<PathBuf>,
    pub classes: ClassSet,
    /// Without those that are unused.
    pub recordings: Vec<(Recording, Role)>,
    pub fresh: Option<Arc<Fresh>>,
    /// The model that the run starts from.
    pub start: Option<Model>,
    pub shape: Shape,
    notices: Vec<String>,
}

impl Data {
    pub fn open(datasets: &[PathBuf], settings: &Settings) -> Result<Self> {
        let given = settings.classes.as_ref().map(Choice::load).transpose()?;
        let (mut classes, mut recordings, mut notices) = (given, Vec::new(), Vec::new());
        if datasets.is_empty() && settings.fresh.is_none() {
            return Err(Error::Setting(
                "there is nothing to train on: give --data, or --rirs and --clips".into(),
            ));
        } else if !datasets.is_empty() {
            let corpus = Corpus::open(datasets, settings.features.array(), classes.as_ref())?;
            (classes, recordings, notices) = (Some(corpus.classes), corpus.recordings, corpus.notices);
        }
        let recordings = with_roles(recordings, settings.protocol, &mut notices)?;
        let fresh = settings
            .fresh
            .as_ref()
            .map(|it| Fresh::open(it, &fresh_run(settings, classes.as_ref(), &recordings)))
            .transpose()?;
        notices.extend(fresh.iter().flat_map(|it| it.notices.clone()));
        let is_tested_on_generated =
            recordings.iter().any(|(it, role)| it.is_generated && *role == Role::Test);
        if is_tested_on_generated && fresh.iter().any(|it| it.synthesizer().clip_splits().contains("")) {
            notices.push("some clips of the fresh mixtures have no split: if the test fold was made of them too, its scores are flattered".into());
        }
        let classes = classes
            .or_else(|| Some(fresh.as_ref()?.synthesizer().classes().clone()))
            .expect("there is some data");

        let targets = Targets { form: settings.output, classes: classes.classes().len() };
        recordings.iter().try_for_each(|(recording, _)| recording.require_encodable(targets))?;
        fresh.iter().try_for_each(|it| it.require_encodable(targets))?;
        let start = settings
            .start_from
            .as_ref()
            .map(|path| model_to_start_from(path, settings, &classes))
            .transpose()?;
        let shape = shape_of(settings, recordings.iter().any(|(_, role)| *role == Role::Train))?;
        Ok(Self {
            datasets: datasets.to_vec(),
            classes,
            recordings,
            fresh: fresh.map(Arc::new),
            start,
            shape,
            notices,
        })
    }

    pub fn class_names(&self) -> Vec<String> {
        self.classes.names().map(str::to_owned).collect()
    }

    /// The fingerprint follows from the audio, labels, roles and order of the recordings, from the inputs of fresh
    /// mixtures, and from the weights to start from.
    pub fn identity(&self, settings: Settings) -> Identity {
        let add = |seed: Seed, (recording, role): &(Recording, Role)| {
            seed.at(recording.fingerprint).named(role.name()).named(&labels::to_csv(&recording.labels))
        };
        let weights = self
            .start
            .iter()
            .flat_map(|model| &model.weights.trained)
            .map(|value| u64::from(value.to_bits()));
        let others = self.fresh.iter().map(|fresh| fresh.fingerprint()).chain(weights);
        let (classes, fresh) =
            (Some(by_name(&self.classes)), settings.fresh.map(FreshSettings::without_places));
        Identity {
            settings: Settings { classes, fresh, start_from: None, ..settings },
            data_fingerprint: others
                .fold(self.recordings.iter().fold(Seed::new(0), add), |hash, own| hash.at(own))
                .digest(),
        }
    }

    /// The run, going by the audio files' headers and without extracting features.
    pub fn stated_overview(&self, settings: &Settings) -> Result<Overview> {
        // The allowance keeps a whole number of frames whole, and is far less than a sample.
        let frames = |(recording, _): &(Recording, Role)| {
            Ok((duration_s(&recording.audio, settings.features.array())? * FRAMES_PER_SECOND + 1e-6) as usize)
        };
        self.overview(settings, &parallel::try_map(&self.recordings, usize::MAX, frames)?)
    }

    /// The run, if the recordings have so many label frames each.
    pub fn overview(&self, settings: &Settings, frames: &[usize]) -> Result<Overview> {
        let sized = || self.recordings.iter().zip(frames.iter().copied());
        let mut parts = BTreeMap::new();
        for ((recording, role), frames) in sized() {
            let (data, fold) = (self.datasets[recording.dataset].display().to_string(), recording.fold());
            let part = Part { data, fold, role: role.name(), files: 0, hours: 0.0 };
            let part = parts.entry((recording.dataset, fold, *role)).or_insert(part);
            part.files += 1;
            part.hours += frames as f64 / FRAMES_PER_SECOND / 3600.0;
        }
        let trained = sized().filter(|((_, role), _)| *role == Role::Train).map(|(_, frames)| frames);
        let network = settings.network(self.classes.classes().len())?;
        settings.prediction.validate(network.design().targets, 1)?;
        if settings.tune_thresholds && self.recordings.iter().all(|(_, role)| *role != Role::Validation) {
            return Err(Error::Mismatch(
                "tune_thresholds needs validation recordings, and this run has none".into(),
            ));
        }
        let steps_per_epoch = self.shape.steps_per_epoch(trained)?;
        let is_cut = |((recording, _), frames): &(&(Recording, Role), usize)| {
            labels::outlast(&recording.labels, *frames)
        };
        let cut: Vec<_> =
            sized().filter(is_cut).map(|((recording, _), _)| recording.audio.display()).collect();
        let cut = (!cut.is_empty()).then(|| {
            format!(
                "these recordings end over a second before their labels, and may be cut short: {}",
                names::list(cut)
            )
        });
        Ok(Overview {
            notices: self.notices.iter().cloned().chain(cut).collect(),
            parts: parts.into_values().collect(),
            classes: self.class_names(),
            parameters: network.lengths().trained,
            batch: settings.batch,
            fresh: self.shape.fresh,
            fresh_rooms: self.fresh.as_ref().map_or(0, |it| it.synthesizer().rooms().len()),
            steps_per_epoch,
            total_steps: settings.schedule.total_steps(steps_per_epoch),
            protocol: settings.protocol.name(),
        })
    }
}

/// Without those that are unused.
fn with_roles(
    recordings: Vec<Recording>,
    protocol: Protocol,
    notices: &mut Vec<String>,
) -> Result<Vec<(Recording, Role)>> {
    let roles = protocol.roles(&recordings)?;
    let unused = roles.iter().filter(|&&role| role == Role::Unused).count();
    if unused > 0 {
        notices.push(format!("left out {} of held-out recordings", names::count(unused, "swapped file")));
    }
    if protocol != Protocol::Papers && !roles.contains(&Role::Validation) {
        notices.push("nothing is held out for validation, so the model will be that of the last step".into());
    }
    Ok(recordings.into_iter().zip(roles).filter(|(_, role)| *role != Role::Unused).collect())
}

fn by_name(classes: &ClassSet) -> Choice {
    match classes.names().eq(ClassSet::starss().names()) {
        true => Choice::Starss,
        false => Choice::List(classes.names().map(str::to_owned).collect()),
    }
}

fn fresh_run(settings: &Settings, classes: Option<&ClassSet>, recordings: &[(Recording, Role)]) -> FreshRun {
    // Only in seldgen's own file names is a room's number that of a bank.
    let rooms = |is_trained_in: bool| {
        let own =
            recordings.iter().filter(|(it, role)| it.is_generated && (*role == Role::Train) == is_trained_in);
        BTreeSet::from_iter(own.filter_map(|(recording, _)| recording.room()))
    };
    // A dataset's own map also says which labels of a catalogue mean each class, and which classes move.
    let recorded = recordings.first().and_then(|(it, _)| corpus::subset_of(&it.label_file));
    let recorded = recorded.map(|subset| subset.classes()).filter(|path| path.exists()).map(Choice::File);
    FreshRun {
        seed: settings.seed,
        extractor: settings.extractor(),
        classes: settings.classes.clone().or(recorded).or(classes.map(by_name)),
        held_out_rooms: &rooms(false) - &rooms(true),
        example_frames: CHUNK_FRAMES,
    }
}

fn shape_of(settings: &Settings, has_stored: bool) -> Result<Shape> {
    const USUAL_FRESH_SHARE: f64 = 0.5;
    let share = match (&settings.fresh, has_stored) {
        (None, true) => 0.0,
        (None, false) => return Err(Error::Mismatch("the data has only the test fold".into())),
        (Some(fresh), true) => fresh.share.unwrap_or(USUAL_FRESH_SHARE),
        (Some(_), false) => 1.0,
    };
    let fresh = (share * settings.batch as f64).round() as usize;
    Ok(Shape { examples: settings.batch, fresh, frames: CHUNK_FRAMES, crops: settings.crops })
}

/// Dropout and first weights may differ, since they are not part of what a model computes.
fn model_to_start_from(path: &Path, settings: &Settings, classes: &ClassSet) -> Result<Model> {
    let model = Model::read(path)?;
    let (theirs, ours) = (model.network.design(), settings.network(classes.classes().len())?.design());
    let cause = if !model.classes.iter().eq(classes.names()) {
        format!("its classes are {}, not {}", names::list(&model.classes), names::list(classes.names()))
    } else if (model.extractor(), theirs.targets) != (settings.extractor(), ours.targets) {
        "its features, padding or output are not the recipe's".into()
    } else {
        let [theirs, ours] = [theirs, ours].map(|it| Recipe::from_fields(&it.architecture.without_dropout()));
        let differences =
            theirs?.differences(&ours?).into_iter().filter(|it| !it.starts_with("initialisation"));
        match names::listed("its network is another", differences) {
            Some(cause) => cause,
            None => return Ok(model),
        }
    };
    Err(Error::input(path, format!("cannot be started from: {cause}")))
}
