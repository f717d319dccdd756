//! Matching predictions with references, and counting the outcomes.

use std::f64::consts::PI;

use seldgen_core::direction::dot;
use seldgen_core::labels::Label;

const MAX_ANGLE_DEG: f64 = 20.0;
const MAX_RELATIVE_DISTANCE_ERROR: f64 = 1.0;

/// A way of scoring.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
pub enum Rule {
    /// DCASE 2022 and 2023: segments of a second.
    #[serde(rename = "2023")]
    Dcase2023,
    /// DCASE 2024: single frames, with distance. A label without one counts as 0 m away.
    #[serde(rename = "2024")]
    Dcase2024,
}

impl Rule {
    /// The year that names it.
    pub fn year(self) -> &'static str {
        if self == Self::Dcase2023 { "2023" } else { "2024" }
    }

    fn frames_per_segment(self) -> u32 {
        if self == Self::Dcase2023 { 10 } else { 1 }
    }

    fn angle_deg(self, a: &Label, b: &Label) -> f64 {
        // Whole degrees can be exactly 20° apart, or tie, so each rounding is the official code's.
        let radians = |degrees: f64| degrees * PI / 180.0;
        let cosine = if self == Self::Dcase2023 {
            let ((sin_a, cos_a), (sin_b, cos_b)) =
                (radians(a.elevation_deg).sin_cos(), radians(b.elevation_deg).sin_cos());
            sin_a * sin_b + cos_a * cos_b * (radians(a.azimuth_deg) - radians(b.azimuth_deg)).abs().cos()
        } else {
            let vector = |label: &Label| {
                let ((sine, cosine), (up, across)) =
                    (radians(label.azimuth_deg).sin_cos(), radians(label.elevation_deg).sin_cos());
                let xyz = [cosine * across, sine * across, up];
                xyz.map(|part| part / (dot(xyz, xyz) + 1e-10).sqrt())
            };
            dot(vector(a), vector(b))
        };
        cosine.clamp(-1.0, 1.0).acos() * 180.0 / PI
    }
}

/// The outcomes for one class.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ClassCounts {
    /// Reference sources.
    pub references: i64,
    /// Matches within the thresholds.
    pub hits: i64,
    /// Matches beyond them.
    pub far: i64,
    /// Predictions without a reference.
    pub false_alarms: i64,
    /// References without a prediction.
    pub misses: i64,
    /// Over all matches.
    pub angle_sum_deg: f64,
    /// Over all matches.
    pub distance_sum_m: f64,
    /// Over all matches, each relative to the reference's distance.
    pub relative_distance_sum: f64,
}

impl ClassCounts {
    /// All matches.
    pub fn matched(&self) -> i64 {
        self.hits + self.far
    }

    pub(crate) fn add(&mut self, other: &Self, sign: i64) {
        self.references += sign * other.references;
        self.hits += sign * other.hits;
        self.far += sign * other.far;
        self.false_alarms += sign * other.false_alarms;
        self.misses += sign * other.misses;
        self.angle_sum_deg += sign as f64 * other.angle_sum_deg;
        self.distance_sum_m += sign as f64 * other.distance_sum_m;
        self.relative_distance_sum += sign as f64 * other.relative_distance_sum;
    }
}

/// The outcomes for one recording, or several.
#[derive(Clone, Debug, PartialEq)]
pub struct Counts {
    /// Errors, over all classes, in which a miss and a false alarm share a segment.
    pub substitutions: i64,
    /// The other misses.
    pub deletions: i64,
    /// The other false alarms.
    pub insertions: i64,
    /// By class.
    pub classes: Vec<ClassCounts>,
}

/// A label, on its way through the sort.
struct Row<'a> {
    segment: u32,
    is_predicted: bool,
    label: &'a Label,
}

impl Counts {
    /// Nothing yet.
    pub fn new(classes: usize) -> Self {
        Self { substitutions: 0, deletions: 0, insertions: 0, classes: vec![ClassCounts::default(); classes] }
    }

    /// Compares one recording's labels, each list in file order. Classes from `classes` on are ignored.
    ///
    /// As in the official code, the segments are those that the last reference frame's index would fill if it were
    /// a count: that frame is often not scored, and false alarms after it never are.
    pub fn of(rule: Rule, classes: usize, reference: &[Label], predicted: &[Label]) -> Self {
        let per_segment = rule.frames_per_segment();
        let segments = reference.iter().map(|label| label.frame).max().unwrap_or(0).div_ceil(per_segment);
        let sides =
            reference.iter().map(|label| (false, label)).chain(predicted.iter().map(|label| (true, label)));
        let rows = sides.map(|(is_predicted, label)| Row {
            segment: label.frame / per_segment,
            is_predicted,
            label,
        });
        let mut rows: Vec<Row> =
            rows.filter(|row| row.segment < segments && (row.label.class as usize) < classes).collect();
        // Stable, so that in each frame the references come first, and both sides keep their order.
        rows.sort_by_key(|row| (row.segment, row.label.class, row.label.frame));

        let (mut counts, mut matcher) =
            (Self::new(classes), Matcher { rule, tracks: Vec::new(), angles_deg: Vec::new() });
        for segment in rows.chunk_by(|a, b| a.segment == b.segment) {
            let (mut false_alarms, mut misses) = (0, 0);
            for rows in segment.chunk_by(|a, b| a.label.class == b.label.class) {
                let own = matcher.count(rows);
                (false_alarms, misses) = (false_alarms + own.false_alarms + own.far, misses + own.misses);
                counts.classes[rows[0].label.class as usize].add(&own, 1);
            }
            counts.substitutions += false_alarms.min(misses);
            counts.deletions += (misses - false_alarms).max(0);
            counts.insertions += (false_alarms - misses).max(0);
        }
        counts
    }

    /// Adds other counts, or with a `sign` of -1 takes them out again.
    pub fn add(&mut self, other: &Self, sign: i64) {
        self.substitutions += sign * other.substitutions;
        self.deletions += sign * other.deletions;
        self.insertions += sign * other.insertions;
        self.classes.iter_mut().zip(&other.classes).for_each(|(own, other)| own.add(other, sign));
    }
}

/// The matches of one track: the references that have one place among the rows of their frame and class.
#[derive(Clone, Copy, Default)]
struct Track {
    frames: u32,
    angle_sum_deg: f64,
    /// The reference's distance and the prediction's, in the last matched frame.
    distances_m: (f64, f64),
}

struct Matcher {
    rule: Rule,
    tracks: Vec<Track>,
    angles_deg: Vec<f64>,
}

impl Matcher {
    /// The outcomes for the rows of one class in one segment.
    fn count(&mut self, rows: &[Row]) -> ClassCounts {
        let mut most_predicted = 0;
        self.tracks.clear();
        for frame in rows.chunk_by(|a, b| a.label.frame == b.label.frame) {
            let (reference, predicted) = frame.split_at(frame.partition_point(|row| !row.is_predicted));
            most_predicted = most_predicted.max(predicted.len() as i64);
            self.tracks.resize(self.tracks.len().max(reference.len()), Track::default());
            self.assign(reference, predicted);
        }
        let references = self.tracks.len() as i64;
        let mut counts = ClassCounts { references, ..ClassCounts::default() };
        for track in self.tracks.iter().filter(|track| track.frames > 0) {
            let (angle_deg, mut relative) = (track.angle_sum_deg / f64::from(track.frames), 0.0);
            if self.rule == Rule::Dcase2024 {
                let error_m = (track.distances_m.0 - track.distances_m.1).abs();
                relative = error_m / (track.distances_m.0 + f64::EPSILON);
                counts.distance_sum_m += error_m;
                counts.relative_distance_sum += relative;
            }
            counts.angle_sum_deg += angle_deg;
            *if angle_deg <= MAX_ANGLE_DEG && relative <= MAX_RELATIVE_DISTANCE_ERROR {
                &mut counts.hits
            } else {
                &mut counts.far
            } += 1;
        }
        if references > 0 && most_predicted > 0 && counts.matched() == 0 {
            // Both are there, but never in one frame. The official code then counts the predictions as misses.
            counts.misses = most_predicted;
        } else {
            (counts.false_alarms, counts.misses) =
                ((most_predicted - references).max(0), (references - most_predicted).max(0));
        }
        counts
    }

    /// Matches the rows of one frame so that the sum of the angles is least.
    fn assign(&mut self, reference: &[Row], predicted: &[Row]) {
        self.angles_deg.clear();
        for row in reference {
            self.angles_deg.extend(predicted.iter().map(|other| self.rule.angle_deg(row.label, other.label)));
        }
        let mut pair = |(track, prediction): (usize, usize)| {
            let distance_m = |row: &Row| row.label.distance_m.unwrap_or(0.0);
            let Track { frames, angle_sum_deg, .. } = self.tracks[track];
            self.tracks[track] = Track {
                frames: frames + 1,
                angle_sum_deg: angle_sum_deg + self.angles_deg[track * predicted.len() + prediction],
                distances_m: (distance_m(&reference[track]), distance_m(&predicted[prediction])),
            };
        };
        match self.angles_deg.len() {
            0 => {}
            1 => pair((0, 0)),
            _ => {
                // SciPy's algorithm, so that ties are broken as in the official code.
                let (tracks, predictions) =
                    lsap::solve(reference.len(), predicted.len(), &self.angles_deg, false)
                        .expect("angles are finite");
                tracks.into_iter().zip(predictions).for_each(pair);
            }
        }
    }
}
