//! What a subset is made from, and the distributions that its scenes are drawn from.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use seldgen_core::channels::{Array, Convention};
use seldgen_core::classes::Choice;
use seldgen_core::layout::{Format, TEST_FOLD};
use seldgen_core::recipe::{Recipe, comma_list, keyword_list, one_or_many};
use seldgen_core::seed::Seed;
use seldgen_core::span::Span;
use seldgen_core::{Error, FORMAT_VERSION, FRAMES_PER_SECOND, Result, files};
use seldgen_rirs::ShoeboxRanges;
use serde::{Deserialize, Serialize};

use crate::clips::variety;

const DEFAULT_MIXTURES: u32 = 10;
const MAX_MIXTURES: u32 = 10_000_000;
pub(crate) const MAX_DURATION_S: f64 = 3600.0;
/// Beyond this, one part of a mixture is lost in the rounding of another.
pub(crate) const MAX_RATIO_DB: f64 = 200.0;

/// The keys of a recipe. Those that the command line has as flags are named like the flags.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The version of this form.
    pub format_version: u32,

    /// Sources of room responses.
    #[serde(deserialize_with = "one_or_many")]
    pub rirs: Vec<PathBuf>,
    /// How their channels are stored: none to go by the sources, one for all, or one for each.
    #[serde(deserialize_with = "keyword_list")]
    pub rir_format: Vec<Convention>,
    /// The rooms to use; none for all.
    #[serde(deserialize_with = "comma_list")]
    pub rooms: Vec<String>,
    /// Renders a bank that fails the direction check.
    pub trust_positions: bool,

    /// Turns and mirrors each mixture at random, unless MIC is among the formats.
    pub turn: bool,

    /// Sources of labelled clips.
    #[serde(deserialize_with = "one_or_many")]
    pub clips: Vec<PathBuf>,
    /// The class list; without one, it follows from the clips.
    pub classes: Option<Choice>,
    /// The clips to use where they have splits, as a comma list; see [`Self::split`].
    pub split: Option<String>,

    /// How many mixtures to make.
    pub mixtures: Option<u32>,
    /// The same, as their total length.
    pub hours: Option<f64>,
    /// The length of a mixture, in seconds.
    pub duration: f64,

    /// The most labelled events at one time.
    pub polyphony: u32,
    /// Whether events of one class may overlap.
    pub same_class_overlap: bool,
    /// The share of time for which each layer of events is busy, on average.
    pub busy: f64,
    /// The shortest gap between the events of a layer.
    pub min_gap_s: f64,
    /// Longer clips are cut to an excerpt.
    pub max_event_s: f64,
    /// An event's RMS level while it is active, at a room's median position, relative to full scale.
    pub level_db: Span,
    /// How fast a clip is played; its pitch follows.
    pub playback_speed: Span,
    /// The gain of each of three filters that colour a clip.
    pub eq_db: Span,
    /// The chance that an event moves.
    pub moving: f64,
    /// Shorter events never move.
    pub min_moving_s: f64,
    /// How fast it moves.
    pub speed_deg_per_s: Span,

    /// The background.
    pub noise: Noise,
    /// Labelled events over noise, in dB.
    pub snr: Span,
    /// Sources of unlabelled clips.
    #[serde(deserialize_with = "one_or_many")]
    pub interferers: Vec<PathBuf>,
    /// Labelled events over interferers, in dB.
    pub sir: Span,

    /// The kinds of audio to write.
    #[serde(deserialize_with = "keyword_list")]
    pub format: Vec<Format>,
    /// Leaves the distance column out of the labels.
    pub no_distance: bool,
    /// Also writes events, interferers and noise apart.
    pub stems: bool,
    /// The fold in the file names.
    pub fold: u8,
    /// The subset's folder; see [`Self::subset`].
    pub subset: Option<String>,
    /// The root of all random draws.
    pub seed: u64,

    /// What simulated rooms are like.
    pub shoebox: ShoeboxRanges,
    /// In a recipe that makes several subsets, what each has of its own. [`crate::resolve`] takes them apart.
    #[serde(skip_serializing)]
    pub part: Vec<Recipe>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            format_version: FORMAT_VERSION,
            rirs: Vec::new(),
            rir_format: Vec::new(),
            rooms: Vec::new(),
            trust_positions: false,
            turn: true,
            clips: Vec::new(),
            classes: None,
            split: None,
            mixtures: None,
            hours: None,
            duration: 60.0,
            polyphony: 2,
            same_class_overlap: true,
            busy: 0.667,
            min_gap_s: 0.1,
            max_event_s: 30.0,
            level_db: Span::new(-42.0, -30.0),
            playback_speed: 1.0.into(),
            eq_db: 0.0.into(),
            moving: 0.25,
            min_moving_s: 0.0,
            speed_deg_per_s: Span::new(10.0, 40.0),
            noise: Noise::Auto,
            snr: Span::new(6.0, 30.0),
            interferers: Vec::new(),
            sir: Span::new(6.0, 20.0),
            format: vec![Format::Foa],
            no_distance: false,
            stems: false,
            fold: 1,
            subset: None,
            seed: 0,
            shoebox: ShoeboxRanges::default(),
            part: Vec::new(),
        }
    }
}

impl Settings {
    /// The keys that say where the responses and clips are, rather than what is made of them.
    pub const INPUT_KEYS: [&str; 3] = ["rirs", "clips", "rir_format"];

    /// Whether `train` will test on it, for its fold or its subset's name.
    pub fn is_test(&self) -> bool {
        seldgen_core::corpus::is_test(&format!("fold{}", self.fold), self.subset())
    }

    /// The split to take clips from: by default `test` for what is tested on, else `train`.
    pub fn split(&self) -> &str {
        self.split.as_deref().unwrap_or(if self.is_test() { "test" } else { "train" })
    }

    /// The subset's name: by default `dev-test-synth` for the test fold, else `dev-train-synth`.
    pub fn subset(&self) -> &str {
        self.subset.as_deref().unwrap_or(if self.fold == TEST_FOLD {
            "dev-test-synth"
        } else {
            "dev-train-synth"
        })
    }

    /// The number of mixtures; enough to fill `hours`, if that is given.
    pub fn mixture_count(&self) -> u32 {
        // The margin keeps rounding, as in 0.1 × 3600 / 60, from adding a mixture.
        let filling = |hours: f64| (hours * 3600.0 / self.duration - 1e-6).ceil().max(1.0) as u32;
        self.mixtures.or(self.hours.map(filling)).unwrap_or(DEFAULT_MIXTURES)
    }

    /// The formats, each once.
    pub fn formats(&self) -> Vec<Format> {
        Format::ALL.into_iter().filter(|format| self.format.contains(format)).collect()
    }

    /// The arrays that the formats are made from, FOA first.
    pub fn arrays(&self) -> Vec<Array> {
        let is_needed = |array: &Array| self.format.iter().any(|format| format.array() == *array);
        [Array::Foa, Array::Mic].into_iter().filter(is_needed).collect()
    }

    /// The root of this subset's draws. No other fold or subset shares any of them.
    pub(crate) fn root_seed(&self) -> Seed {
        Seed::new(self.seed).at(self.fold.into()).named(self.subset())
    }

    /// Makes every path that is relative to `folder` absolute.
    pub(crate) fn anchor_paths(&mut self, folder: &Path) {
        let noise = if let Noise::Recordings(path) = &mut self.noise { Some(path) } else { None };
        let classes = if let Some(Choice::File(path)) = &mut self.classes { Some(path) } else { None };
        let lists = self.rirs.iter_mut().chain(&mut self.clips).chain(&mut self.interferers);
        for path in lists.chain(noise).chain(classes).filter(|path| files::builtin(path).is_none()) {
            *path = std::path::absolute(folder.join(&path)).unwrap_or_else(|_| path.clone());
        }
    }

    /// Refuses values that are out of range.
    pub fn validate(&self) -> Result<()> {
        let require =
            |holds: bool, message: &str| if holds { Ok(()) } else { Err(Error::Setting(message.into())) };
        require(!self.rirs.is_empty(), "no room responses: give --rirs")?;
        require(!self.clips.is_empty(), "no clips: give --clips")?;
        require(self.part.is_empty(), "part belongs at the top of a recipe")?;
        require(!self.format.is_empty(), "format is empty")?;
        require(self.mixtures.is_none() || self.hours.is_none(), "give mixtures or hours, not both")?;
        require(self.hours.is_none_or(|hours| hours > 0.0), "hours must be above 0")?;
        let count_key =
            if self.hours.is_some() { "the number of mixtures in those hours" } else { "mixtures" };
        let ranges: [(&str, Span, RangeInclusive<f64>); 15] = [
            ("duration", self.duration.into(), 0.1..=MAX_DURATION_S),
            (count_key, f64::from(self.mixture_count()).into(), 1.0..=MAX_MIXTURES.into()),
            ("polyphony", f64::from(self.polyphony).into(), 1.0..=64.0),
            ("busy", self.busy.into(), 0.01..=1.0),
            ("min_gap_s", self.min_gap_s.into(), 0.0..=MAX_DURATION_S),
            ("max_event_s", self.max_event_s.into(), 0.1..=MAX_DURATION_S),
            ("level_db", self.level_db, -80.0..=0.0),
            ("playback_speed", self.playback_speed, variety::SPEEDS),
            ("eq_db", self.eq_db, -variety::MAX_GAIN_DB..=variety::MAX_GAIN_DB),
            ("min_moving_s", self.min_moving_s.into(), 0.0..=MAX_DURATION_S),
            ("moving", self.moving.into(), 0.0..=1.0),
            ("speed_deg_per_s", self.speed_deg_per_s, 0.1..=360.0),
            ("snr", self.snr, -MAX_RATIO_DB..=MAX_RATIO_DB),
            ("sir", self.sir, -MAX_RATIO_DB..=MAX_RATIO_DB),
            // The official baselines read the fold as one letter.
            ("fold", f64::from(self.fold).into(), 0.0..=9.0),
        ];
        ranges.into_iter().try_for_each(|(key, value, range)| value.require_within(key, range))?;
        let is_whole = (f64::from(frames(self.duration)) - self.duration * FRAMES_PER_SECOND).abs() < 1e-6;
        require(is_whole, "duration must be a multiple of the label frame, 0.1 s")?;
        // The official baselines cut a file's name at its first dot.
        let is_plain =
            self.subset().chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter));
        require(
            is_plain && (1..=100).contains(&self.subset().len()),
            "subset must be 1 to 100 letters, digits, - and _",
        )
    }
}

/// The nearest number of label frames.
pub(crate) fn frames(seconds: f64) -> u32 {
    (seconds * FRAMES_PER_SECOND).round() as u32
}

/// Where the background comes from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "PathBuf", into = "PathBuf")]
pub enum Noise {
    /// TAU-SNoise where it lies beside a room's responses, else diffuse noise.
    Auto,
    /// Generated noise from all directions.
    Diffuse,
    /// Silence.
    None,
    /// A four-channel recording, or a folder of them.
    Recordings(PathBuf),
}

impl From<PathBuf> for Noise {
    fn from(path: PathBuf) -> Self {
        let is_named = |noise: &Self| PathBuf::from(noise.clone()).as_os_str().eq_ignore_ascii_case(&path);
        [Self::Auto, Self::Diffuse, Self::None].into_iter().find(is_named).unwrap_or(Self::Recordings(path))
    }
}

impl From<Noise> for PathBuf {
    fn from(noise: Noise) -> Self {
        match noise {
            Noise::Auto => "auto".into(),
            Noise::Diffuse => "diffuse".into(),
            Noise::None => "none".into(),
            Noise::Recordings(path) => path,
        }
    }
}
