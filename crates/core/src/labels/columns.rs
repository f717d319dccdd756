//! What the columns of a label file mean, and how its values show that when nothing else does.

use std::fmt;
use std::str::FromStr;

use super::Label;
use crate::names;

/// Over a day, which keeps what is allocated for each frame within reason.
const MAX_FRAME: f64 = 1_000_000.0;
/// Networks give vectors of about unit length, and angles in degrees do not stay that small.
const USUAL_VECTOR_PART: f64 = 2.0;
/// Up to here, fractional values may be either.
const MAX_VECTOR_PART: f64 = 10.0;
/// No room has most sources further off than this in metres, or nearer than this in centimetres.
const METRES_OR_CENTIMETRES: f64 = 30.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Column {
    Frame,
    Class,
    Source,
    Azimuth,
    Elevation,
    X,
    Y,
    Z,
    /// In centimetres if most values are above [`METRES_OR_CENTIMETRES`], else in metres.
    Distance,
    DistanceM,
    DistanceCm,
    Ignored,
}

use Column::*;

const NAMES: [(Column, &[&str]); 12] = [
    (Frame, &["frame", "frame_index", "frame_idx", "frame_number"]),
    (Class, &["class", "class_index", "class_idx", "class_id"]),
    (Source, &["source", "track", "source_index", "source_idx", "source_id", "track_id"]),
    (Azimuth, &["azimuth", "az", "azi", "azimuth_deg"]),
    (Elevation, &["elevation", "el", "ele", "elevation_deg"]),
    (X, &["x"]),
    (Y, &["y"]),
    (Z, &["z"]),
    (Distance, &["distance", "dist"]),
    (DistanceM, &["distance_m"]),
    (DistanceCm, &["distance_cm"]),
    (Ignored, &["_", "0"]),
];

/// The forms without a header. Among those of one width, that of the published references is first.
const FORMS: [&[Column]; 7] = [
    &[Frame, Class, Azimuth, Elevation],
    &[Frame, Class, Source, Azimuth, Elevation],
    &[Frame, Class, Azimuth, Elevation, Distance],
    &[Frame, Class, X, Y, Z],
    &[Frame, Class, Source, Azimuth, Elevation, Distance],
    &[Frame, Class, Source, X, Y, Z],
    &[Frame, Class, Source, X, Y, Z, DistanceM],
];

/// The meaning of each column, written as a comma list such as `frame,class,azimuth,elevation,distance_cm`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Columns(Vec<Column>);

fn column_named(name: &str) -> Option<Column> {
    let key = names::key(name);
    NAMES
        .iter()
        .find(|(_, names)| names.iter().any(|known| names::key(known) == key))
        .map(|(column, _)| *column)
}

impl FromStr for Columns {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let unknown =
            |name: &str| format!("`{name}` is none of {}", names::list(NAMES.map(|(_, names)| names[0])));
        Self::checked(
            list.split(',')
                .map(|name| column_named(name).ok_or_else(|| unknown(name)))
                .collect::<Result<_, _>>()?,
        )
    }
}

impl fmt::Display for Columns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |column: &Column| {
            NAMES.iter().find(|(known, _)| known == column).map_or("_", |(_, names)| names[0])
        };
        f.write_str(&self.0.iter().map(name).collect::<Vec<_>>().join(","))
    }
}

impl Columns {
    fn checked(columns: Vec<Column>) -> Result<Self, String> {
        let count = |wanted: &[Column]| columns.iter().filter(|column| wanted.contains(column)).count();
        let has_each = |wanted: &[Column]| wanted.iter().all(|&column| count(&[column]) == 1);
        let has_direction = has_each(&[Azimuth, Elevation]) || has_each(&[X, Y, Z]);
        if has_each(&[Frame, Class])
            && has_direction
            && count(&[Source]) <= 1
            && count(&[Distance, DistanceM, DistanceCm]) <= 1
        {
            Ok(Self(columns))
        } else {
            Err("needs, once each, frame, class, and either azimuth and elevation or x, y and z".into())
        }
    }

    /// The columns that a row names, if it is a header. Names that mean nothing here are ignored.
    pub(super) fn from_header<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Result<Self, String>> {
        let columns: Vec<Column> =
            cells.map(|cell| column_named(cell.trim_start_matches('#')).unwrap_or(Ignored)).collect();
        (columns.iter().filter(|&&column| column != Ignored).count() >= 2).then(|| Self::checked(columns))
    }

    pub(super) fn width(&self) -> usize {
        self.0.len()
    }

    pub(super) fn ignores(&self, index: usize) -> bool {
        self.0[index] == Ignored
    }

    fn at(&self, column: Column) -> Option<usize> {
        self.0.iter().position(|&own| own == column)
    }

    /// The forms that rows of this width may have, the likelier only if there are any. If none is possible, the
    /// usual one, whose reading then says what is wrong.
    pub(super) fn fitting(values: &[f64], width: usize) -> Vec<Self> {
        let forms: Vec<Self> =
            FORMS.iter().filter(|form| form.len() == width).map(|form| Self(form.to_vec())).collect();
        if forms.len() <= 1 {
            return forms;
        }
        let rows = || values.chunks(width);
        let possible: Vec<Self> = forms
            .iter()
            .filter(|form| {
                rows().all(|row| form.fault(row).is_none() && form.is_within(row, MAX_VECTOR_PART))
            })
            .cloned()
            .collect();
        let rivals_a_vector = possible
            .iter()
            .any(|form| form.at(X).is_some() && rows().all(|row| form.is_within(row, USUAL_VECTOR_PART)));
        let likely: Vec<Self> = possible
            .iter()
            .filter(|form| possible.len() > 1 && rows().all(|row| form.is_likely(row, rivals_a_vector)))
            .cloned()
            .collect();
        [likely, possible].into_iter().find(|forms| !forms.is_empty()).unwrap_or_else(|| forms[..1].to_vec())
    }

    /// Whether no part of its vector, if it has one, is beyond `limit`.
    fn is_within(&self, row: &[f64], limit: f64) -> bool {
        self.0.iter().zip(row).all(|(column, value)| ![X, Y, Z].contains(column) || value.abs() <= limit)
    }

    /// A distance of 0 is likelier an elevation, and a fraction of a degree likelier part of a vector.
    fn is_likely(&self, row: &[f64], rivals_a_vector: bool) -> bool {
        self.0.iter().zip(row).all(|(column, value)| match column {
            Distance => *value > 0.0,
            Azimuth | Elevation => !rivals_a_vector || value.fract() == 0.0,
            _ => true,
        })
    }

    /// What keeps a row from having this form.
    pub(super) fn fault(&self, row: &[f64]) -> Option<String> {
        self.0.iter().zip(row).find_map(|(column, &value)| {
            let is_index_below =
                |limit: f64| (0.0..limit).contains(&value) && value == f64::from(value as u32);
            let (holds, rule) = match column {
                Frame => (is_index_below(MAX_FRAME), "the frame must be a whole number from 0 to 999999"),
                Class => (is_index_below(1e6), "the class must be a whole number from 0 up"),
                Source => (is_index_below(1e9), "the source must be a whole number from 0 up"),
                Azimuth => (value.abs() <= 360.0, "the azimuth must be within ±360"),
                Elevation => (value.abs() <= 90.0, "the elevation must be within ±90"),
                Distance | DistanceM | DistanceCm => (value >= 0.0, "the distance must not be negative"),
                X | Y | Z | Ignored => (true, ""),
            };
            (!holds).then(|| format!("read as {self}, {rule}, not {value}"))
        })
    }

    fn is_in_cm(&self, values: &[f64], at: usize) -> bool {
        let above = |limit: f64| values.chunks(self.width()).filter(|row| row[at] > limit).count();
        self.0[at] == DistanceCm || self.0[at] == Distance && 2 * above(METRES_OR_CENTIMETRES) > above(0.0)
    }

    pub(super) fn has_metres_for_centimetres(&self, values: &[f64]) -> bool {
        let has_any = |at: usize| values.chunks(self.width()).any(|row| row[at] > 0.0);
        self.at(Distance).is_some_and(|at| has_any(at) && !self.is_in_cm(values, at))
    }

    /// The form whose rows have the faults of this one's, but for the range of elevations.
    pub(super) fn with_any_elevation(&self) -> Self {
        Self(self.0.iter().map(|&column| if column == Elevation { Azimuth } else { column }).collect())
    }

    /// The form that does not leave its unit of distance to the values.
    pub(super) fn in_centimetres(&self) -> Self {
        Self(self.0.iter().map(|&column| if column == Distance { DistanceCm } else { column }).collect())
    }

    /// The labels of rows that have no fault.
    pub(super) fn labels(&self, values: &[f64]) -> Vec<Label> {
        let rows = || values.chunks(self.width());
        let distance = [Distance, DistanceM, DistanceCm]
            .into_iter()
            .find_map(|it| self.at(it))
            .map(|at| (at, if self.is_in_cm(values, at) { 100.0 } else { 1.0 }));
        let [frame, class, source, azimuth, elevation, x, y, z] =
            [Frame, Class, Source, Azimuth, Elevation, X, Y, Z].map(|it| self.at(it));
        let label = |row: &[f64]| {
            let value = |at: Option<usize>| at.map_or(0.0, |at| row[at]);
            let (azimuth_deg, elevation_deg) = match azimuth.and(elevation) {
                Some(_) => (value(azimuth), value(elevation)),
                None => super::angles_deg([value(x), value(y), value(z)]),
            };
            let (frame, class, source) = (value(frame) as u32, value(class) as u32, value(source) as u32);
            Label {
                frame,
                class,
                source,
                azimuth_deg,
                elevation_deg,
                distance_m: distance.map(|(at, per_m)| row[at] / per_m),
            }
        };
        rows().map(label).collect()
    }
}
