//! Examples that are rendered when they are needed, and never stored.

use std::collections::BTreeSet;
use std::path::Path;

use ndarray::Array3;
use rand::RngExt;
use rand::seq::IndexedRandom;
use rayon::prelude::*;
use seldgen_core::audio::apart;
use seldgen_core::classes::Choice;
use seldgen_core::labels::Label;
use seldgen_core::recipe::Recipe;
use seldgen_core::seed::Seed;
use seldgen_core::span::Span;
use seldgen_core::{Error, FRAMES_PER_SECOND, Result, names};
use seldgen_features::{Extractor, Moments, Targets, extract};
use seldgen_rirs::simulated_room_name;
use seldgen_synth::{Plan, Settings, Synthesizer};
use serde::{Deserialize, Serialize};

/// Two examples, so that sounds and reverberation run across an example's edge as they do in a longer recording.
const USUAL_DURATION_S: f64 = 10.0;
/// However many simulated rooms there are, they should not crowd out a few measured ones.
const USUAL_SIMULATED_SHARE: f64 = 0.5;
/// The statistics of features are taken from so much sound.
const STATISTICS_S: f64 = 1200.0;
/// The keys of a synthesis that the run decides, or that concern only files.
const FIXED_KEYS: [&str; 10] =
    ["classes", "format", "fold", "subset", "seed", "mixtures", "hours", "stems", "no_distance", "part"];

/// The `fresh` table of a recipe.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FreshSettings {
    /// Of each batch, where there are stored recordings to train on too; by default a half.
    pub share: Option<f64>,
    /// How many simulated rooms are used besides those that are given.
    #[serde(default)]
    pub simulated_rooms: u32,
    /// Of the mixtures, where there are measured rooms too; by default a half.
    pub simulated_share: Option<f64>,
    /// All other keys are those of a synthesis.
    #[serde(flatten)]
    pub synth: Recipe,
}

impl FreshSettings {
    /// Refuses keys and values that make no sense.
    pub fn validate(&self) -> Result<()> {
        if let Some(key) = FIXED_KEYS.iter().find(|&&key| self.synth.0.contains_key(key)) {
            return Err(Error::Setting(format!("fresh.{key} cannot be set: the run decides that")));
        }
        for (key, share) in [("fresh.share", self.share), ("fresh.simulated_share", self.simulated_share)] {
            Span::from(share.unwrap_or(1.0)).require_within(key, 0.0..=1.0)?;
        }
        self.clone().anchor(Path::new(""))
    }

    /// Makes its paths independent of the folder that they are relative to.
    pub fn anchor(&mut self, folder: &Path) -> Result<()> {
        self.synth = seldgen_synth::anchored(&self.synth, folder)
            .map_err(|error| Error::Setting(format!("in fresh: {error}")))?;
        Ok(())
    }

    /// Takes the responses and clips of a layer of a synthesis, unless it names its own.
    pub fn take_inputs(&mut self, layer: &Recipe) -> Result<()> {
        for (key, value) in layer.0.iter().filter(|(key, _)| Settings::INPUT_KEYS.contains(&key.as_str())) {
            self.synth.0.entry(key).or_insert_with(|| value.clone());
        }
        self.anchor(Path::new(""))
    }

    /// The same, but for where its inputs lie. Like a run's datasets, they are known by their fingerprints instead.
    pub fn without_places(mut self) -> Self {
        self.synth.0.retain(|key, _| !Settings::INPUT_KEYS.contains(&key));
        self
    }

    fn of_synthesis(&self, run: &FreshRun) -> Result<Settings> {
        let mut settings: Settings = self.synth.parse()?;
        if !self.synth.0.contains_key("duration") {
            settings.duration = USUAL_DURATION_S;
        }
        if self.simulated_rooms > 0 {
            settings.rirs.push(format!("builtin:shoebox:{}", self.simulated_rooms).into());
            if !settings.rooms.is_empty() {
                settings.rooms.extend((1..=self.simulated_rooms).map(simulated_room_name));
            }
            // With one convention for each source, the simulator needs a place in the list too.
            settings
                .rir_format
                .extend((settings.rir_format.len() > 1).then(|| run.extractor.kind.array().convention()));
        }
        let is_held_out =
            |split: String| split == "all" || split.starts_with("test") || split.starts_with("eval");
        if settings.split().split(',').map(names::key).any(is_held_out) {
            return Err(test_clips_refused(&settings));
        }
        let (classes, format) = (run.classes.clone(), vec![run.extractor.kind.array().into()]);
        Ok(Settings { classes, format, seed: run.seed, subset: Some("fresh".into()), ..settings })
    }
}

fn test_clips_refused(settings: &Settings) -> Error {
    Error::Setting(format!("the split is `{}`, but fresh mixtures never use test clips", settings.split()))
}

/// What a run decides of its fresh mixtures.
#[derive(Clone, Debug)]
pub struct FreshRun {
    /// Its seed.
    pub seed: u64,
    /// Its features.
    pub extractor: Extractor,
    /// Its classes, unless the clips are to decide them.
    pub classes: Option<Choice>,
    /// The numbers of the rooms that it validates or tests in, and does not train in.
    pub held_out_rooms: BTreeSet<u32>,
    /// The label frames in an example.
    pub example_frames: usize,
}

/// An endless series of mixtures, as features with labels.
pub struct Fresh {
    synthesizer: Synthesizer,
    extractor: Extractor,
    /// The indices of the measured rooms, and of the simulated ones.
    rooms: [Vec<usize>; 2],
    simulated_share: f64,
    /// The whole examples in a mixture.
    pub(crate) examples_each: usize,
    /// The frames that are left over come first, so that sounds and reverberation run into the first example.
    pub(crate) lead_frames: usize,
    /// What the user should know.
    pub notices: Vec<String>,
}

impl Fresh {
    /// Opens and checks the responses and clips.
    pub fn open(fresh: &FreshSettings, run: &FreshRun) -> Result<Self> {
        let settings = fresh.of_synthesis(run)?;
        let (mut synthesizer, mut notices) = (Synthesizer::new(settings.clone())?, Vec::new());
        let rooms = synthesizer
            .rooms()
            .iter()
            .map(|room| (room.name.clone(), run.held_out_rooms.contains(&room.number)));
        let [held_out, kept] = [true, false]
            .map(|wanted| Vec::from_iter(rooms.clone().filter(|it| it.1 == wanted).map(|it| it.0)));
        if kept.is_empty() {
            return Err(Error::Mismatch(format!(
                "fresh mixtures have no room but held-out ones: {}",
                names::list(held_out)
            )));
        } else if !held_out.is_empty() {
            notices.extend(names::listed("fresh mixtures leave out the rooms that are held out", held_out));
            drop(synthesizer);
            synthesizer = Synthesizer::new(Settings { rooms: kept, ..settings })?;
        }
        let frames = (synthesizer.settings().duration * FRAMES_PER_SECOND).round() as usize;
        if frames < run.example_frames {
            let least_s = run.example_frames as f64 / FRAMES_PER_SECOND;
            return Err(Error::Setting(format!("fresh.duration must be at least an example's {least_s} s")));
        }
        // A part of the test split, such as ESC-50's fifth fold, may go by another name.
        if synthesizer.clip_splits().contains("test") {
            return Err(test_clips_refused(synthesizer.settings()));
        }
        notices.extend_from_slice(synthesizer.notices());
        let (measured, simulated): (Vec<_>, Vec<_>) =
            (0..synthesizer.rooms().len()).partition(|&room| synthesizer.rooms()[room].simulated.is_none());
        let simulated_share = match (measured.len(), simulated.len()) {
            (0, _) => 1.0,
            (_, 0) => 0.0,
            _ => fresh.simulated_share.unwrap_or(USUAL_SIMULATED_SHARE),
        };
        Ok(Self {
            synthesizer,
            rooms: [measured, simulated],
            simulated_share,
            extractor: run.extractor,
            examples_each: frames / run.example_frames,
            lead_frames: frames % run.example_frames,
            notices,
        })
    }

    /// Its responses, clips and classes.
    pub fn synthesizer(&self) -> &Synthesizer {
        &self.synthesizer
    }

    /// Follows from its inputs, but not from where they lie, nor from the seed that simulated rooms are drawn with.
    pub fn fingerprint(&self) -> u64 {
        self.synthesizer
            .fingerprints(|room| room.simulated.is_none())
            .into_values()
            .fold(Seed::new(0), |hash, own| hash.at(own))
            .digest()
    }

    /// The scene of the mixture with this index.
    pub fn plan(&self, index: u64) -> Result<Plan> {
        let number = u32::try_from(index + 2)
            .map_err(|_| Error::Mismatch("a run has at most 4 billion fresh mixtures".into()))?
            - 1;
        let mut random = Seed::new(self.synthesizer.settings().seed).named("fresh rooms").at(index).random();
        let rooms = &self.rooms[usize::from(random.random_bool(self.simulated_share))];
        self.synthesizer
            .plan_in(*rooms.choose(&mut random).expect("a kind without rooms has no share"), number)
    }

    /// Refuses targets that cannot hold its labels, so that this is found before the first step.
    pub fn require_encodable(&self, targets: Targets) -> Result<()> {
        targets.encode(&self.synthesizer.labels(&self.plan(0)?), 0).map(drop)
    }

    /// The features of the mixture with this index, and its labels by frame.
    pub(crate) fn mixture(&self, index: u64) -> Result<(Array3<f32>, Vec<Label>)> {
        let plan = self.plan(index)?;
        let (mixture, mut labels) = (self.synthesizer.render(&plan)?, self.synthesizer.labels(&plan));
        let channels = apart(mixture[0].samples.as_chunks().0);
        labels.sort_by_key(|label| label.frame);
        Ok((extract(self.extractor, channels.each_ref().map(Vec::as_slice)), labels))
    }

    /// The sums over its first mixtures, for a run that has no stored ones to standardise with.
    pub fn moments(&self) -> Result<Moments> {
        let own = |index: usize| {
            let mut moments = Moments::new(self.extractor.kind);
            moments.add(self.mixture(index as u64)?.0.view());
            Ok(moments)
        };
        let count = (STATISTICS_S / self.synthesizer.settings().duration).ceil() as usize;
        let mut total = Moments::new(self.extractor.kind);
        (0..count)
            .into_par_iter()
            .map(own)
            .collect::<Result<Vec<_>>>()?
            .iter()
            .for_each(|own| total.merge(own));
        Ok(total)
    }
}
