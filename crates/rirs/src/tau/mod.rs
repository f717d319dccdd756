//! The TAU Spatial Room Impulse Response Database, as it is downloaded.

mod geometry;

use std::ops::Range;
use std::path::Path;

use hdf5_pure::Object;
use seldgen_core::channels::Array;
use seldgen_core::{Error, Result, files};

use self::geometry::Geometry;
pub(crate) use self::geometry::ROOM_NUMBERS;
use crate::hdf5::{self, Responses};
use crate::store::{Scrutiny, Source, Store, Stored};

/// The number and name of the room in a file called `rirs_NN_<room>.mat`.
pub(crate) fn room_of(file: &Path) -> Option<(u32, String)> {
    let stem = files::stem(file).to_lowercase();
    let (number, name) = stem.strip_prefix("rirs_")?.split_once('_')?;
    files::has_extension(file, &["mat"]).then_some((number.parse().ok()?, name.to_owned()))
}

struct Lines {
    /// The first position and the responses of each trajectory and height.
    lines: Vec<(usize, Responses)>,
    height_count: usize,
    rate_hz: u32,
}

impl Lines {
    fn line_of(&self, position: usize) -> usize {
        self.lines.partition_point(|(first, _)| *first <= position) - 1
    }
}

impl Store for Lines {
    fn read(&self, block: Range<usize>) -> Result<Vec<Stored>> {
        let (first, responses) = &self.lines[self.line_of(block.start)];
        responses.read(block.start - first..block.end - first, [0, 1, 2, 3], self.rate_hz)
    }

    fn name(&self, position: usize) -> String {
        let line = self.line_of(position);
        let (trajectory, height) = (line / self.height_count + 1, line % self.height_count + 1);
        format!("response {} of rirs({trajectory},{height})", position - self.lines[line].0 + 1)
    }
}

/// Opens one format of a room.
pub(crate) fn open(file: &Path, room_number: u32, array: Array) -> Result<Source> {
    let Geometry { rate_hz, height_count, lines: positions_by_line } = Geometry::read(file, room_number)?;
    let references = hdf5::open(file)?.dataset(&format!("rirs/{array}")).and_then(|it| Ok((it.shape()?, it)));
    let (shape, references) =
        references.map_err(|error| Error::input(file, format!("has no rirs.{array} ({error})")))?;
    let trajectory_count = positions_by_line.len() / height_count;
    let mismatch =
        |what: String| Error::input(file, format!("does not match rirdata.mat, which lists {what}"));
    // HDF5 shows MATLAB's axes reversed.
    if shape != [height_count as u64, trajectory_count as u64] {
        return Err(mismatch(format!("{trajectory_count} trajectories at {height_count} heights")));
    }
    let mut targets: Vec<_> =
        references.dereference().map_err(|error| hdf5::damaged(file, error))?.into_iter().map(Some).collect();

    let (mut positions, mut trajectories, mut blocks, mut lines) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (index, line) in positions_by_line.into_iter().enumerate() {
        let (trajectory, height, first) = (index / height_count, index % height_count, positions.len());
        let Some(Object::Dataset(dataset)) =
            targets.get_mut(height * trajectory_count + trajectory).and_then(Option::take)
        else {
            return Err(hdf5::damaged(file, "a reference leads to no array"));
        };
        let responses = Responses::new(file, *dataset, rate_hz)?;
        if (responses.count, responses.channel_count) != (line.len(), 4) {
            return Err(mismatch(format!(
                "{} four-channel responses in rirs({},{})",
                line.len(),
                trajectory + 1,
                height + 1
            )));
        }
        positions.extend(line);
        trajectories.push((first..positions.len()).collect());
        blocks.extend(responses.blocks(first));
        lines.push((first, responses));
    }
    let lacks_distances = positions.iter().any(|position| position.distance_m.is_none());
    let notice =
        format!("{}: measinfo.mat is missing or does not give this room's distances", file.display());
    Ok(Source {
        file: file.to_owned(),
        convention: array.convention(),
        positions,
        trajectories: Some(trajectories),
        blocks,
        scrutiny: Scrutiny::Sample,
        simulated: None,
        store: Box::new(Lines { lines, height_count, rate_hz }),
        notices: Vec::from_iter(lacks_distances.then_some(notice)),
    })
}
