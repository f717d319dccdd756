//! From a network's output to the sources that it has found.

use std::fmt::Write;

use ndarray::{ArrayView1, ArrayView2};
use seldgen_core::labels::{self, Label, Rows};

use crate::targets::{Form, TRACKS, Targets};

/// A track is active if its vector is longer than this, unless its class has a threshold of its own.
pub const USUAL_THRESHOLD: f32 = 0.5;
/// Active tracks of a class that are nearer than this are one source.
const MERGE_DEG: f32 = 15.0;

/// One source in one frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Detection {
    /// The label frame.
    pub frame: u32,
    /// The index of its class.
    pub class: u32,
    /// Towards it, with the length that the network gave.
    pub xyz: [f32; 3],
    /// Its distance, if the network estimates that.
    pub distance_m: Option<f32>,
}

impl From<Detection> for Label {
    fn from(Detection { frame, class, xyz, distance_m }: Detection) -> Self {
        let (azimuth_deg, elevation_deg) = labels::angles_deg(xyz.map(f64::from));
        Self { frame, class, source: 0, azimuth_deg, elevation_deg, distance_m: distance_m.map(f64::from) }
    }
}

impl Detection {
    const COLUMNS: usize = 7;

    /// The numbers of [`detections_to_csv`].
    pub fn to_rows(detections: &[Self]) -> Rows {
        let row = |&Self { frame, class, xyz: [x, y, z], distance_m }: &Self| {
            [frame.into(), class.into(), 0.0, x.into(), y.into(), z.into(), distance_m.unwrap_or(0.0).into()]
        };
        Rows { values: detections.iter().flat_map(row).collect(), width: Self::COLUMNS }
    }

    /// The other way round; `None` for rows of another form.
    pub fn from_rows(Rows { values, width }: &Rows) -> Option<Vec<Self>> {
        let detection = |&[frame, class, _, x, y, z, distance_m]: &[f64; Self::COLUMNS]| Self {
            frame: frame as u32,
            class: class as u32,
            xyz: [x as f32, y as f32, z as f32],
            distance_m: Some(distance_m as f32),
        };
        (*width == Self::COLUMNS).then(|| values.as_chunks().0.iter().map(detection).collect())
    }
}

/// Rows of frame, class, 0, x, y, z and distance in metres (0 if not estimated), as the official baselines write.
pub fn detections_to_csv(detections: &[Detection]) -> String {
    let mut csv = String::new();
    for Detection { frame, class, xyz: [x, y, z], distance_m } in detections {
        writeln!(csv, "{frame},{class},0,{x},{y},{z},{}", distance_m.unwrap_or(0.0))
            .expect("a String takes any text");
    }
    csv
}

/// x, y, z and distance.
pub(crate) type Track = [f32; 4];

pub(crate) fn squared_length(track: Track) -> f32 {
    dot(track, track)
}

pub(crate) fn dot(a: Track, b: Track) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn are_close(a: Track, b: Track) -> bool {
    let cosine = dot(a, b) / (squared_length(a) * squared_length(b)).sqrt();
    cosine.clamp(-1.0, 1.0).acos().to_degrees() < MERGE_DEG
}

fn mean(tracks: &[Track]) -> Track {
    [0, 1, 2, 3].map(|axis| tracks.iter().map(|track| track[axis]).sum::<f32>() / tracks.len() as f32)
}

/// The sources among one class's three tracks. A mean is not held to the least length again.
fn merged(tracks: [Track; TRACKS], threshold: f32) -> [Option<Track>; TRACKS] {
    let is_active = |track: &Track| squared_length(*track).sqrt() > threshold;
    let are_one = |a, b| is_active(&a) && is_active(&b) && are_close(a, b);
    let following = |track: usize, steps: usize| tracks[(track + steps) % TRACKS];
    let mut close = (0..TRACKS).filter(|&track| are_one(tracks[track], following(track, 1)));
    match (close.next(), close.next()) {
        (None, _) => tracks.map(|track| Some(track).filter(is_active)),
        (Some(first), None) => [
            Some(following(first, 2)).filter(is_active),
            Some(mean(&[tracks[first], following(first, 1)])),
            None,
        ],
        _ => [Some(mean(&tracks)), None, None],
    }
}

impl Targets {
    /// The sources in an output of [frame, value], by frame and then by class, or by track for [`Form::Trackwise`].
    ///
    /// # Panics
    /// If the output does not have [`Self::output_width`] values in a frame.
    pub fn decode(self, output: ArrayView2<f32>) -> Vec<Detection> {
        self.decode_above(output, &vec![USUAL_THRESHOLD; self.classes])
    }

    /// The same, with a threshold for each class.
    pub fn decode_above(self, output: ArrayView2<f32>, thresholds: &[f32]) -> Vec<Detection> {
        assert_eq!(thresholds.len(), self.classes, "thresholds");
        assert_eq!(output.ncols(), self.output_width(), "values in a frame");
        let mut detections = Vec::new();
        for (row, frame) in output.rows().into_iter().zip(0..) {
            let mut emit = |class: usize, [x, y, z, distance_m]: Track| {
                let distance_m = (self.form == Form::MultiAccdoaDistance).then_some(distance_m);
                detections.push(Detection { frame, class: class as u32, xyz: [x, y, z], distance_m });
            };
            if self.form == Form::Trackwise {
                (0..TRACKS)
                    .filter_map(|track| self.top_class(row, track, thresholds))
                    .for_each(|(class, track)| emit(class, track));
                continue;
            }
            for (class, &threshold) in thresholds.iter().enumerate() {
                merged(self.tracks(row, class), threshold)
                    .into_iter()
                    .flatten()
                    .for_each(|source| emit(class, source));
            }
        }
        detections
    }

    /// Where a coordinate of a class's track lies in a frame of an ACCDOA output, if it has one.
    pub(crate) fn place(self, class: usize, track: usize, axis: usize) -> Option<usize> {
        Some((track * self.coordinates() + axis) * self.classes + class)
            .filter(|&place| axis < self.coordinates() && place < self.output_width())
    }

    /// A class's tracks in a frame. Single ACCDOA has only the first; the others read as silent.
    pub(crate) fn tracks(self, row: ArrayView1<f32>, class: usize) -> [Track; TRACKS] {
        std::array::from_fn(|track| {
            let [x, y, z, distance_m] =
                std::array::from_fn(|axis| self.place(class, track, axis).map_or(0.0, |place| row[place]));
            [x, y, z, distance_m.max(0.0)]
        })
    }

    /// A track's likeliest class, if its sigmoid is above the threshold.
    fn top_class(self, row: ArrayView1<f32>, track: usize, thresholds: &[f32]) -> Option<(usize, Track)> {
        let value = |index: usize| row[track * (self.classes + 3) + index];
        let class = (0..self.classes).rev().max_by(|&a, &b| value(a).total_cmp(&value(b)))?;
        (value(class) > (thresholds[class] / (1.0 - thresholds[class])).ln())
            .then(|| (class, [value(self.classes), value(self.classes + 1), value(self.classes + 2), 0.0]))
    }
}
