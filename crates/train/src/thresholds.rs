//! Choosing each class's threshold on held-out recordings.

use seldgen_core::{Result, parallel};
use seldgen_features::USUAL_THRESHOLD;
use seldgen_metrics::{Counts, Report};

use crate::evaluate::HeldOut;
use crate::predictor::{MAX_RECORDINGS_AT_ONCE, Predictor};

/// The usual one first and then ever further from it, since the first of equal scores wins.
const CANDIDATES: [f64; 11] = [USUAL_THRESHOLD as f64, 0.45, 0.55, 0.4, 0.6, 0.35, 0.65, 0.3, 0.7, 0.25, 0.2];

impl HeldOut<'_> {
    /// For each class, the threshold that gives it the lowest SELD score when all classes have that one.
    /// `on_recording`'s error ends the work.
    pub fn best_thresholds(
        &self,
        predictor: &Predictor,
        on_recording: impl Fn() -> Result<()> + Sync,
    ) -> Result<Vec<f64>> {
        let classes = self.classes.classes().len();
        let by_recording =
            parallel::try_map(&self.recordings, MAX_RECORDINGS_AT_ONCE, |(recording, cached)| {
                let output = cached.with_features(|features| predictor.output(features))?;
                on_recording()?;
                let found =
                    |at: f64| predictor.targets().decode_above(output.view(), &vec![at as f32; classes]);
                Ok(CANDIDATES.map(|threshold| self.counts(recording, found(threshold))))
            })?;
        let report_at = |at: usize| {
            let mut counts = Counts::new(classes);
            by_recording.iter().for_each(|own| counts.add(&own[at], 1));
            Report::new(self.rule, classes, &[counts])
        };
        let reports = Vec::from_iter((0..CANDIDATES.len()).map(report_at));
        let best = |class: usize| {
            // A class that never sounds would be best never found.
            let known = reports
                .iter()
                .zip(CANDIDATES)
                .filter(|(report, _)| report.counts.classes[class].references > 0);
            let scored = known
                .filter_map(|(report, threshold)| Some((report.by_class[class].last()?.value, threshold)));
            scored
                .filter(|it| it.0.is_finite())
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .map_or(CANDIDATES[0], |it| it.1)
        };
        Ok((0..classes).map(best).collect())
    }
}
