//! Where TAU-SRIR's sources stood: directions from `rirdata.mat`, distances derived from `measinfo.mat`.

use std::path::Path;

use seldgen_core::direction::Direction;
use seldgen_core::{Error, Result, audio, files};

use crate::mat5::{self, Records, Value};
use crate::room::Position;

/// The numbers in the file names, in the order of the rooms in both metadata files. There is no room 7.
pub(crate) const ROOM_NUMBERS: [u32; 9] = [1, 2, 3, 4, 5, 6, 8, 9, 10];

/// The positions of one room.
pub(super) struct Geometry {
    pub rate_hz: u32,
    pub height_count: usize,
    /// One list for each trajectory and height; heights vary fastest.
    pub lines: Vec<Vec<Position>>,
}

impl Geometry {
    /// Reads the metadata beside the responses in `file`.
    pub fn read(file: &Path, room_number: u32) -> Result<Self> {
        let folder = file.parent().unwrap_or(Path::new("."));
        let Some(room) = ROOM_NUMBERS.iter().position(|&number| number == room_number) else {
            return Err(Error::input(file, format!("TAU-SRIR has no room {room_number:02}")));
        };
        let Some(rirdata) = files::child_named(folder, "rirdata.mat")? else {
            return Err(Error::input(
                file,
                "needs rirdata.mat, which holds its directions, in the same folder",
            ));
        };
        let (rate_hz, height_count, directions) = directions(&mat5::read(&rirdata, "rirdata")?, room)
            .ok_or_else(|| {
                Error::input(&rirdata, format!("has no valid directions for room {room_number:02}"))
            })?;

        let measinfo = files::child_named(folder, "measinfo.mat")?
            .map(|path| mat5::read(&path, "measinfo"))
            .transpose()?;
        let fields = measinfo.as_ref().and_then(|all| all.records()?.element(room));
        let trajectory_count = directions.len() / height_count;
        let line = |(index, directions): (usize, Vec<Direction>)| {
            let (trajectory, height) = (index / height_count, index % height_count);
            let distance_m =
                |direction| distance_m(fields?, (trajectory, trajectory_count), height, direction);
            directions
                .into_iter()
                .map(|direction| Position { direction, distance_m: distance_m(direction) })
                .collect()
        };
        let lines = directions.into_iter().enumerate().map(line).collect();
        Ok(Self { rate_hz: audio::check_rate(&rirdata, rate_hz)?, height_count, lines })
    }
}

/// The sample rate, the number of heights, and the directions of each line.
fn directions(rirdata: &Value, room: usize) -> Option<(f64, usize, Vec<Vec<Direction>>)> {
    let rirdata = rirdata.records()?;
    let grid: &Records = rirdata.field(0, "room")?.records()?.field(room, "rirs")?.records()?;
    let [trajectories @ (1..), heights @ (1..)] = grid.shape[..] else { return None };
    let line = |index: usize| {
        let xyz = grid.field(index / heights + trajectories * (index % heights), "doa_xyz")?.numbers()?;
        let count = xyz.len() / 3;
        (0..count).map(|row| Direction::towards([0, 1, 2].map(|axis| xyz[axis * count + row]))).collect()
    };
    let lines = (0..trajectories.checked_mul(heights)?).map(line).collect::<Option<_>>()?;
    Some((*rirdata.field(0, "fs")?.numbers()?.first()?, heights, lines))
}

/// The database stores no distances, only the nominal circles and lines. The names of these fields are not
/// published, so they are read by position.
fn distance_m(
    fields: &[Value],
    (trajectory, count): (usize, usize),
    height: usize,
    direction: Direction,
) -> Option<f64> {
    let [heights_m, outline_m, microphone_m] = [5, 6, 7].map(|field| fields.get(field)?.numbers());
    let (outline_m, [x, y, _]) = (outline_m?, direction.xyz());
    let (across_m, floor_m) = if outline_m.len() == count {
        (outline_m[trajectory], 0.0)
    } else if outline_m.len() == 6 * count {
        // Start and end of a line parallel to the y axis; z is the height of the floor there.
        (outline_m[6 * trajectory] * libm::hypot(x, y) / x, outline_m[6 * trajectory + 4])
    } else {
        return None;
    };
    let rise_m = floor_m + heights_m?.get(height)? - microphone_m?.get(2)?;
    let distance_m = libm::hypot(across_m, rise_m);
    // The rule predicts the elevation too, which shows whether the fields mean what they are taken to.
    let surprise_deg = libm::atan2(rise_m, across_m.abs()).to_degrees() - direction.elevation_deg();
    (distance_m.is_normal() && surprise_deg.abs() < 25.0).then_some(distance_m)
}
