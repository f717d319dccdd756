//! Labels, and the CSV forms of DCASE.

mod columns;
mod read;

use std::f64::consts::PI;
use std::fmt::Write;

pub use self::columns::Columns;
pub use self::read::LabelFile;
use crate::direction::{Direction, Vector};

/// Whether labels go on for more than a second after audio of so many whole frames. They are often rounded up a
/// little past its end.
pub fn outlast(labels: &[Label], frames: usize) -> bool {
    labels.iter().any(|label| label.frame as usize >= frames + 10)
}

/// One active source in one frame of 100 ms.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Label {
    /// The frame, counted from 0.
    pub frame: u32,
    /// The index in the class list.
    pub class: u32,
    /// Tells sources apart within a file.
    pub source: u32,
    /// Counter-clockwise from the front.
    pub azimuth_deg: f64,
    /// Upwards from the horizon.
    pub elevation_deg: f64,
    /// From the microphone, if known.
    pub distance_m: Option<f64>,
}

/// The azimuth and elevation of a predicted vector of any length; both 0 if it is zero. Each rounding is the official
/// scorer's, which decides a match that is exactly on the threshold.
pub fn angles_deg([x, y, z]: Vector) -> (f64, f64) {
    (y.atan2(x) * 180.0 / PI, z.atan2((x * x + y * y).sqrt()) * 180.0 / PI)
}

impl Label {
    /// Where it is.
    pub fn direction(&self) -> Direction {
        Direction::from_degrees(self.azimuth_deg, self.elevation_deg)
    }
}

/// The numbers of a label file, held in memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Rows {
    /// Row after row.
    pub values: Vec<f64>,
    /// The columns.
    pub width: usize,
}

impl Rows {
    fn to_csv(&self) -> String {
        let mut csv = String::new();
        for (value, column) in self.values.iter().zip((1..=self.width).cycle()) {
            write!(csv, "{}", value.round() as i64).expect("a String takes any text");
            csv.push(if column == self.width { '\n' } else { ',' });
        }
        csv
    }
}

fn have_distances(labels: &[Label]) -> bool {
    labels.iter().all(|label| label.distance_m.is_some())
}

/// Rows of frame, class, source, azimuth, elevation and, if all labels have one, distance in cm.
pub fn to_rows(labels: &[Label]) -> Rows {
    let width = if have_distances(labels) { 6 } else { 5 };
    let row = |it: &Label| {
        // To a micrometre, so that whole centimetres stay whole.
        let distance_cm = (it.distance_m.unwrap_or(0.0) * 1e6).round() / 1e4;
        [it.frame.into(), it.class.into(), it.source.into(), it.azimuth_deg, it.elevation_deg, distance_cm]
    };
    Rows { values: labels.iter().flat_map(|label| row(label).into_iter().take(width)).collect(), width }
}

/// [`to_rows`] as a file: whole numbers, no header.
pub fn to_csv(labels: &[Label]) -> String {
    to_rows(labels).to_csv()
}

/// The form of DCASE 2025's stereo task: frame, class, source, azimuth, distance in cm, and whether the source is on
/// screen, which without a screen it never is. Two cardioids cannot tell front from back, so the back is folded onto
/// the front. Without distances, the last two columns are left out.
pub fn to_stereo_rows(labels: &[Label]) -> Rows {
    let (usual, width) = (to_rows(labels), if have_distances(labels) { 6 } else { 4 });
    let row = |row: &[f64]| {
        let azimuth = row[3].round();
        let folded = if azimuth.abs() > 90.0 { 180f64.copysign(azimuth) - azimuth } else { azimuth };
        [row[0], row[1], row[2], folded, row[usual.width - 1], 0.0].into_iter().take(width)
    };
    Rows { values: usual.values.chunks(usual.width).flat_map(row).collect(), width }
}

/// [`to_stereo_rows`] as a file, with a header.
pub fn to_stereo_csv(labels: &[Label]) -> String {
    let rest = if have_distances(labels) { ",distance,onscreen" } else { "" };
    format!("frame,class,source,azimuth{rest}\n{}", to_stereo_rows(labels).to_csv())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_have_five_or_six_whole_numbers() {
        let near = Label {
            frame: 7,
            class: 2,
            source: 1,
            azimuth_deg: -0.2,
            elevation_deg: 9.6,
            distance_m: Some(1.678),
        };
        assert_eq!(to_csv(&[near]), "7,2,1,0,10,168\n");
        assert_eq!(to_csv(&[Label { distance_m: None, ..near }]), "7,2,1,0,10\n");
    }
}
