//! Scoring a model on held-out recordings.

use std::path::Path;

use seldgen_core::classes::ClassSet;
use seldgen_core::labels::Label;
use seldgen_core::{Result, parallel};
use seldgen_dataset::{Cached, Recording};
use seldgen_features::Detection;
use seldgen_metrics::{Counts, Outcome, Rule};
use serde_json::{Value, json};

use crate::predictor::{MAX_RECORDINGS_AT_ONCE, Predictor};

/// Recordings that are scored together.
pub(crate) struct HeldOut<'a> {
    pub recordings: Vec<(&'a Recording, Cached)>,
    pub classes: &'a ClassSet,
    pub rule: Rule,
}

impl HeldOut<'_> {
    /// A recording's stem, in a folder for its dataset if there are several: stems are unique only within one.
    pub fn prediction_name(&self, Recording { dataset, stem, .. }: &Recording) -> String {
        let ends = [self.recordings.first(), self.recordings.last()];
        if ends.into_iter().flatten().all(|(other, _)| other.dataset == *dataset) {
            stem.clone()
        } else {
            format!("data{}/{stem}", dataset + 1)
        }
    }

    /// Each prediction's audio and labels, and the fingerprint by which that audio is known again.
    pub fn whereabouts(&self) -> Value {
        let place = |path: &Path| std::path::absolute(path).unwrap_or(path.to_owned()).display().to_string();
        let entry = |(it, _): &(&Recording, Cached)| json!({ "prediction": self.prediction_name(it), "audio": place(&it.audio), "labels": place(&it.label_file), "fingerprint": it.fingerprint });
        self.recordings.iter().map(entry).collect()
    }

    /// How what was found in a recording compares with its labels.
    pub fn counts(&self, recording: &Recording, detections: Vec<Detection>) -> Counts {
        let predicted = Vec::from_iter(detections.into_iter().map(Label::from));
        Counts::of(self.rule, self.classes.classes().len(), &recording.labels, &predicted)
    }

    /// The scores, if there are any recordings. `on_recording` sees what was found in each; its error ends the work.
    pub fn score(
        &self,
        predictor: &Predictor,
        on_recording: impl Fn(&Recording, &[Detection]) -> Result<()> + Sync,
    ) -> Result<Option<Outcome>> {
        let counts = parallel::try_map(&self.recordings, MAX_RECORDINGS_AT_ONCE, |(recording, cached)| {
            let detections =
                cached.with_features(|features| predictor.detect(features, &recording.audio))??;
            on_recording(recording, &detections)?;
            Ok((self.counts(recording, detections), recording.is_generated))
        })?;
        Ok(Outcome::new(self.rule, self.classes.clone(), counts))
    }
}
