//! Drawing a room, and the places and paths of its sources.

use std::f64::consts::TAU;

use rand::RngExt;
use seldgen_core::direction::{Direction, Vector};
use seldgen_core::seed::Random;
use seldgen_core::span::Span;
use seldgen_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::acoustics::Shoebox;

/// How near a source comes to a wall, the floor or the ceiling.
const SOURCE_CLEARANCE_M: f64 = 0.2;
/// The microphone keeps from them the least distance of a source and that clearance, so every direction is open.
const MIN_DISTANCE_M: f64 = 0.4;
/// The turn from one position of a path to the next.
const PATH_STEP_DEG: f64 = 2.0;

/// The ranges that simulated rooms are drawn from, each uniformly.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ShoeboxRanges {
    /// The room's length.
    pub length_m: Span,
    /// Its width.
    pub width_m: Span,
    /// Its height.
    pub height_m: Span,
    /// Its reverberation time at 1 kHz.
    pub rt60_s: Span,
    /// The reverberation time at 125 Hz, over that at 1 kHz.
    pub bass_ratio: Span,
    /// The reverberation time at 8 kHz, over that at 1 kHz.
    pub treble_ratio: Span,
    /// The microphone's height, as far as the room allows.
    pub microphone_height_m: Span,
    /// A source's distance, as far as the room allows.
    pub distance_m: Span,
    /// A source's elevation.
    pub elevation_deg: Span,
    /// The number of single positions in a room.
    pub positions: u32,
    /// The number of paths in a room. Each goes once round the microphone.
    pub paths: u32,
}

impl Default for ShoeboxRanges {
    fn default() -> Self {
        Self {
            length_m: Span::new(4.0, 12.0),
            width_m: Span::new(3.0, 9.0),
            height_m: Span::new(2.4, 4.5),
            rt60_s: Span::new(0.2, 0.8),
            bass_ratio: Span::new(0.9, 1.3),
            treble_ratio: Span::new(0.85, 1.0),
            microphone_height_m: Span::new(1.1, 1.7),
            distance_m: Span::new(0.8, 5.0),
            elevation_deg: Span::new(-45.0, 45.0),
            positions: 200,
            paths: 3,
        }
    }
}

impl ShoeboxRanges {
    /// Refuses ranges that hold no room.
    pub fn validate(&self) -> Result<()> {
        let ranges = [
            ("length_m", self.length_m, 1.5..=100.0),
            ("width_m", self.width_m, 1.5..=100.0),
            ("height_m", self.height_m, 1.5..=50.0),
            ("rt60_s", self.rt60_s, 0.05..=10.0),
            ("bass_ratio", self.bass_ratio, 0.2..=3.0),
            ("treble_ratio", self.treble_ratio, 0.2..=3.0),
            ("microphone_height_m", self.microphone_height_m, 0.0..=50.0),
            ("distance_m", self.distance_m, MIN_DISTANCE_M..=100.0),
            ("elevation_deg", self.elevation_deg, -90.0..=90.0),
            ("positions", f64::from(self.positions).into(), 1.0..=2000.0),
            ("paths", f64::from(self.paths).into(), 0.0..=20.0),
        ];
        ranges
            .into_iter()
            .try_for_each(|(key, value, range)| value.require_within(&format!("shoebox.{key}"), range))?;
        let smallest = [self.length_m.low, self.width_m.low];
        if smallest.iter().any(|size_m| size_m / 2.0 < self.distance_m.low + SOURCE_CLEARANCE_M) {
            return Err(Error::Setting(format!(
                "shoebox.distance_m starts at {} m, which needs rooms at least {} m long and wide",
                self.distance_m.low,
                2.0 * (self.distance_m.low + SOURCE_CLEARANCE_M)
            )));
        }
        Ok(())
    }

    pub(super) fn room(&self, random: &mut Random) -> Shoebox {
        let size_m = [self.length_m, self.width_m, self.height_m].map(|span| span.draw(random));
        let [mid_s, bass, treble] =
            [self.rt60_s, self.bass_ratio, self.treble_ratio].map(|span| span.draw(random));
        // Each ratio is reached in equal steps from octave to octave.
        let rt60_s = [-3.0, -2.0, -1.0, 0.0, 1.0, 2.0, 3.0].map(|octaves: f64| {
            mid_s * libm::pow(if octaves < 0.0 { bass } else { treble }, octaves.abs() / 3.0)
        });
        let [x, y] = [0, 1].map(|axis| {
            let clearance_m = self.distance_m.low + SOURCE_CLEARANCE_M;
            Span::new(clearance_m, (size_m[axis] - clearance_m).max(clearance_m)).draw(random)
        });
        let clearance_m = MIN_DISTANCE_M + SOURCE_CLEARANCE_M;
        let z = self.microphone_height_m.draw(random).clamp(clearance_m, size_m[2] - clearance_m);
        Shoebox {
            size_m,
            rt60_s,
            microphone_m: [x, y, z],
            heading_deg: Span::new(-180.0, 180.0).draw(random),
        }
    }

    /// Every source's place in the room, and the indices of those that form each path.
    pub(super) fn sources(&self, room: &Shoebox, random: &mut Random) -> (Vec<Vector>, Vec<Vec<usize>>) {
        let mut sources_m = Vec::new();
        for _ in 0..self.positions {
            let direction = Direction::from_degrees(
                Span::new(-180.0, 180.0).draw(random),
                self.elevation_deg.draw(random),
            );
            sources_m.push(self.towards(room, direction, random.random()));
        }
        let mut trajectories = Vec::new();
        for _ in 0..self.paths {
            // Elevation and the share of the open distance each swing between two drawn values.
            let mut swing = |span: Span| {
                let (from, to, phase) = (span.draw(random), span.draw(random), TAU * random.random::<f64>());
                move |azimuth_deg: f64| {
                    from + (to - from) * 0.5 * (1.0 + libm::sin(azimuth_deg.to_radians() + phase))
                }
            };
            let (elevation_deg, share) = (swing(self.elevation_deg), swing(Span::new(0.0, 1.0)));
            let first = sources_m.len();
            for azimuth_deg in (0..(360.0 / PATH_STEP_DEG) as u32).map(|step| f64::from(step) * PATH_STEP_DEG)
            {
                sources_m.push(self.towards(
                    room,
                    Direction::from_degrees(azimuth_deg, elevation_deg(azimuth_deg)),
                    share(azimuth_deg),
                ));
            }
            trajectories.push((first..sources_m.len()).collect());
        }
        (sources_m, trajectories)
    }

    /// The place in a direction of the room, at a share of the way from the least distance to the greatest that
    /// the room allows there. Under a low ceiling that can be less than the least.
    fn towards(&self, room: &Shoebox, direction: Direction, share: f64) -> Vector {
        let (from, along) = (room.microphone_m, direction.xyz());
        let open_m = [0, 1, 2].map(|axis| {
            let to_wall_m = if along[axis] > 0.0 { room.size_m[axis] - from[axis] } else { from[axis] };
            (to_wall_m - SOURCE_CLEARANCE_M) / along[axis].abs()
        });
        let furthest_m = open_m.into_iter().fold(self.distance_m.high, f64::min);
        let distance_m = furthest_m - (1.0 - share) * (furthest_m - self.distance_m.low).max(0.0);
        [0, 1, 2].map(|axis| from[axis] + distance_m * along[axis])
    }
}
