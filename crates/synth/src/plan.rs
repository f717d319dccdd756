//! A scene as plain data. Audio and labels both follow from it, with nothing left to chance.

use std::path::Path;

use seldgen_core::labels::Label;
use seldgen_core::turn::Turn;
use seldgen_core::{Error, Result, check_format_version, files};
use seldgen_rirs::Position;
use serde::{Deserialize, Serialize};

pub use crate::clips::variety::{Peak, Variety};

/// One mixture. Times are in label frames of 100 ms.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    /// The version of this form.
    pub format_version: u32,
    /// The mixture's number in its subset, from 1.
    pub number: u32,
    /// The room's name.
    pub room: String,
    /// The mixture's length.
    pub frames: u32,
    /// How the whole scene is turned after rendering. Stops are as the room has them; labels are turned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<Turn>,
    /// The labelled events, by onset. An event's index is its source number in the labels.
    pub events: Vec<Event>,
    /// Unlabelled events.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interference: Option<Interference>,
    /// The background.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub noise: Option<Noise>,
}

/// An excerpt of a clip, sounding in the room.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Event {
    /// The clip's path below its source.
    pub clip: String,
    /// How the clip is changed.
    #[serde(default, skip_serializing_if = "Variety::is_none")]
    pub variety: Variety,
    /// The index of its class.
    pub class: u32,
    /// The name of its class.
    pub class_name: String,
    /// When it starts in the mixture.
    pub onset_frame: u32,
    /// How long it lasts, without reverberation.
    pub frames: u32,
    /// Where the excerpt starts, counted from the clip's first audible sound.
    pub clip_frame: u32,
    /// The unlabelled stretches: their first frame and the one after their last, counted from the onset.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pauses: Vec<[u32; 2]>,
    /// The RMS level of the excerpt's labelled frames, before the room.
    pub level_db: f64,
    /// Where it is. The first stop is at frame 0; a static event has no other.
    pub stops: Vec<Stop>,
}

/// A position, held from the centre of one frame to the centre of the frame before the next stop.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stop {
    /// The first frame at this position, counted from the event's onset.
    pub frame: u32,
    /// The position's index in its room.
    pub position: usize,
    /// Its azimuth.
    pub azimuth_deg: i16,
    /// Its elevation.
    pub elevation_deg: i16,
    /// Its distance, if the bank states it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub distance_m: Option<f64>,
}

/// Sounds that are not labelled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Interference {
    /// The energy of the labelled events over that of these.
    pub sir_db: f64,
    /// The events. Their classes are those of the interferers' own library.
    pub events: Vec<Event>,
}

/// The background of a mixture.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Noise {
    /// The energy of the labelled events over that of the noise.
    pub snr_db: f64,
    /// The sound.
    pub source: NoiseSource,
}

/// The sound of a background.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "lowercase")]
pub enum NoiseSource {
    /// Generated noise from all directions.
    Diffuse {
        /// Determines every sample.
        seed: u64,
    },
    /// Part of a recording.
    Recording {
        /// Its path below the folder of recordings, without the words that name its format.
        name: String,
        /// Where the part starts.
        start_frame: u32,
    },
}

impl Stop {
    pub(crate) fn new(frame: u32, index: usize, position: &Position) -> Self {
        let (azimuth_deg, elevation_deg) = position.direction.whole_degrees();
        let distance_m = position.distance_m.map(|metres| (metres * 100.0).round() / 100.0);
        Self { frame, position: index, azimuth_deg, elevation_deg, distance_m }
    }
}

impl Event {
    /// Whether it has more than one position.
    pub fn moves(&self) -> bool {
        self.stops.len() > 1
    }

    /// Where it is at the centre of a frame, counted from its onset.
    pub fn stop_at(&self, frame: u32) -> &Stop {
        &self.stops[self.stops.partition_point(|stop| stop.frame <= frame) - 1]
    }

    fn labelled_frames(&self) -> impl Iterator<Item = u32> {
        (0..self.frames).filter(|frame| !self.pauses.iter().any(|&[first, end]| (first..end).contains(frame)))
    }
}

impl Plan {
    /// Reads a saved plan.
    pub fn read(path: &Path) -> Result<Self> {
        Self::from_json(&files::read_text(path)?, path)
    }

    /// The plan in a text, which errors call `path`.
    pub fn from_json(text: &str, path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format_version: u32,
        }
        let invalid = |error| Error::input(path, format!("is not a scene plan: {error}"));
        check_format_version(path, serde_json::from_str::<Versioned>(text).map_err(invalid)?.format_version)?;
        serde_json::from_str(text).map_err(invalid)
    }

    /// The plan as it is saved.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a plan is valid JSON") + "\n"
    }

    /// The unlabelled events.
    pub fn interferers(&self) -> &[Event] {
        self.interference.as_ref().map_or(&[], |interference| &interference.events)
    }

    /// The labels, sorted by frame and source.
    pub fn labels(&self, with_distance: bool) -> Vec<Label> {
        let mut labels = Vec::new();
        for (event, source) in self.events.iter().zip(0..) {
            labels.extend(event.labelled_frames().map(|frame| {
                let stop = event.stop_at(frame);
                Label {
                    frame: event.onset_frame + frame,
                    class: event.class,
                    source,
                    azimuth_deg: self.turn.unwrap_or_default().azimuth_deg(stop.azimuth_deg).into(),
                    elevation_deg: stop.elevation_deg.into(),
                    distance_m: stop.distance_m.filter(|_| with_distance),
                }
            }));
        }
        labels.sort_by_key(|label| label.frame);
        labels
    }
}
