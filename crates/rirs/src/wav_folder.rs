//! A folder of audio files, one response each, described by `positions.csv`.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use seldgen_core::channels::Convention;
use seldgen_core::direction::Direction;
use seldgen_core::table::Table;
use seldgen_core::{Error, Result, audio, files, names};

use crate::room::Position;
use crate::store::{MAX_RESPONSE_S, Scrutiny, Source, Store, Stored, pick_channels};

struct Files {
    paths: Vec<PathBuf>,
    convention: Convention,
}

impl Store for Files {
    fn read(&self, block: Range<usize>) -> Result<Vec<Stored>> {
        let read = |path: &PathBuf| {
            let audio = audio::read(path, MAX_RESPONSE_S)?;
            let channels = pick_channels(audio.channels.len(), self.convention)
                .map_err(|cause| Error::input(path, cause))?;
            Ok(Stored { samples: audio.quads(channels), rate_hz: audio.rate_hz })
        };
        self.paths[block].iter().map(read).collect()
    }

    fn name(&self, position: usize) -> String {
        files::name(&self.paths[position])
    }
}

/// Opens the folder that `file` describes.
pub(crate) fn open(file: &Path, convention: Option<Convention>) -> Result<Source> {
    let (table, [name, azimuth, elevation]) = Table::read(
        file,
        [&["file", "filename", "path"], &["azimuth_deg", "azimuth"], &["elevation_deg", "elevation"]],
    )?;
    let (distance, trajectory) = (table.column(&["distance_m", "distance"])?, table.column(&["trajectory"])?);

    let (mut paths, mut positions) = (Vec::new(), Vec::new());
    let (mut trajectories, mut trajectory_by_key) = (Vec::<Vec<usize>>::new(), HashMap::new());
    for row in table.rows() {
        let path = row.path(name)?;
        if !path.is_file() {
            return Err(row.error(format!("there is no file {}", path.display())));
        }
        if let Some(name) = row.get(trajectory) {
            // Signs and decimal points matter here: `-10` and `10` may name two heights.
            let index = *trajectory_by_key
                .entry(String::from_iter(names::folded(name)))
                .or_insert(trajectories.len());
            trajectories.resize(trajectories.len().max(index + 1), Vec::new());
            trajectories[index].push(paths.len());
        }
        paths.push(path);
        let direction = Direction::from_degrees(
            row.number_within(azimuth, -360.0, 360.0)?,
            row.number_within(elevation, -90.0, 90.0)?,
        );
        let stated_distance = distance.filter(|&column| row.get(column).is_some());
        let distance_m = stated_distance.map(|column| row.number_within(column, 0.01, 1000.0)).transpose()?;
        positions.push(Position { direction, distance_m });
    }
    if paths.is_empty() {
        return Err(Error::input(file, "lists no responses"));
    }
    let without_distance = positions.iter().filter(|position| position.distance_m.is_none()).count();
    let notice =
        format!("{}: distance_m is empty in {}", file.display(), names::count(without_distance, "row"));
    let is_amb = paths.iter().all(|path| files::has_extension(path, &["amb"]));
    let convention = convention.unwrap_or(if is_amb { Convention::Fuma } else { Convention::AcnSn3d });
    Ok(Source {
        file: file.to_owned(),
        convention,
        positions,
        trajectories: (!trajectories.is_empty()).then_some(trajectories),
        blocks: (0..paths.len()).map(|index| index..index + 1).collect(),
        scrutiny: Scrutiny::Every,
        simulated: None,
        store: Box::new(Files { paths, convention }),
        notices: Vec::from_iter((distance.is_some() && without_distance > 0).then_some(notice)),
    })
}
