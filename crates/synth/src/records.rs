//! The tables, for people to read, that say which clips and rooms a subset was made from.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use seldgen_core::Result;
use seldgen_core::table::{Table, inert};
use seldgen_rirs::{Room, Shoebox};

use crate::clips::Library;
use crate::plan::Plan;

/// Clips, as the index of a library (events, then interferers) and an index in it.
pub(crate) type Used = BTreeSet<(usize, usize)>;

pub(crate) fn clips_used(plans: &[PathBuf], libraries: &[&Library]) -> Result<Used> {
    let used = |path: &PathBuf| {
        let (plan, mut used) = (Plan::read(path)?, Used::new());
        for (role, (events, library)) in
            [&plan.events[..], plan.interferers()].into_iter().zip(libraries).enumerate()
        {
            used.extend(events.iter().filter_map(|event| Some((role, library.index_of(&event.clip)?))));
        }
        Ok(used)
    };
    plans.par_iter().map(used).try_reduce(Used::new, |mut all, more| {
        all.extend(more);
        Ok(all)
    })
}

pub(crate) fn write_credits(out: impl Write, libraries: &[&Library], used: &Used) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    csv.write_record(["clip", "class", "role", "credit", "licence"])?;
    for &(role, index) in used {
        let (entry, class) = (libraries[role].entry(index), libraries[role].class_name(index));
        csv.write_record(
            [&entry.id, class, ["event", "interferer"][role], &entry.credit, &entry.licence].map(inert),
        )?;
    }
    csv.flush()
}

pub(crate) fn write_rooms(out: impl Write, rooms: &[Room]) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    let bands = Shoebox::BANDS_HZ.map(|band_hz| format!("rt60_{band_hz}hz_s"));
    let header =
        ["room", "number", "positions", "paths", "length_m", "width_m", "height_m"].map(String::from);
    csv.write_record(header.iter().chain(&bands))?;
    for room in rooms {
        let mut row = vec![
            inert(&room.name),
            room.number.to_string(),
            room.usable.len().to_string(),
            room.paths.len().to_string(),
        ];
        row.extend(
            room.simulated
                .iter()
                .flat_map(|it| it.size_m.iter().chain(&it.rt60_s))
                .map(|value| format!("{value:.3}")),
        );
        row.resize(header.len() + bands.len(), String::new());
        csv.write_record(row)?;
    }
    csv.flush()
}

/// The name and number of each room in a table that [`write_rooms`] wrote.
pub(crate) fn read_rooms(path: &Path) -> Result<BTreeSet<(String, u32)>> {
    let (table, [name, number]) = Table::read(path, [&["room"], &["number"]])?;
    table
        .rows()
        .map(|row| Ok((row.text(name)?.trim_start_matches('\'').to_owned(), row.number(number)? as u32)))
        .collect()
}
