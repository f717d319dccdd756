//! What a job made.

use seldgen_core::FRAMES_PER_SECOND;
use serde::Serialize;

use crate::plan::Plan;

/// A clip that could not be used.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SkippedClip {
    /// Its path below its source.
    pub clip: String,
    /// The file, and what is wrong with it.
    pub cause: String,
}

/// Counts over the mixtures that a job was asked for, whether it made them or found them finished.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    /// The name of each subset.
    pub subsets: Vec<String>,
    /// All mixtures.
    pub mixtures: u32,
    /// Those that were rendered now.
    pub rendered: u32,
    /// The length of all mixtures.
    pub hours: f64,
    /// The length of those that were rendered now.
    pub rendered_hours: f64,
    /// The labelled events.
    pub events: u64,
    /// Those among them that move.
    pub moving_events: u64,
    /// Each class's name and number of events, in the order of the indices.
    #[serde(serialize_with = "as_map")]
    pub events_per_class: Vec<(String, u64)>,
    /// The clips that proved unusable.
    pub skipped_clips: Vec<SkippedClip>,
    /// What the user should know about the inputs.
    pub notices: Vec<String>,
    #[serde(skip)]
    pub(crate) frames: [u64; 2],
}

fn as_map<S: serde::Serializer>(pairs: &[(String, u64)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(name, count)| (name, count)))
}

impl Summary {
    /// Adds the summary of another subset of the same dataset.
    pub fn absorb(&mut self, other: Self) {
        self.subsets.extend(other.subsets);
        (self.mixtures, self.rendered) = (self.mixtures + other.mixtures, self.rendered + other.rendered);
        (self.events, self.moving_events) =
            (self.events + other.events, self.moving_events + other.moving_events);
        self.frames = [0, 1].map(|kind| self.frames[kind] + other.frames[kind]);
        self.update_hours();
        let earlier = std::mem::replace(&mut self.events_per_class, other.events_per_class);
        self.events_per_class.iter_mut().zip(earlier).for_each(|((_, total), (_, count))| *total += count);
        self.skipped_clips.extend(other.skipped_clips);
        self.notices.extend(other.notices);
    }

    fn update_hours(&mut self) {
        let hours = |frames: u64| frames as f64 / FRAMES_PER_SECOND / 3600.0;
        (self.hours, self.rendered_hours) = (hours(self.frames[0] + self.frames[1]), hours(self.frames[1]));
    }

    pub(crate) fn add(&mut self, plan: &Plan, rendered: bool) {
        self.mixtures += 1;
        self.rendered += u32::from(rendered);
        // Summed as whole frames, so that the order of the threads leaves no trace.
        self.frames[usize::from(rendered)] += u64::from(plan.frames);
        self.update_hours();
        for event in &plan.events {
            self.events += 1;
            self.moving_events += u64::from(event.moves());
            if let Some((_, count)) = self.events_per_class.get_mut(event.class as usize) {
                *count += 1;
            }
        }
    }
}
