//! Simulated rectangular rooms: image sources at first, then a diffuse tail.

mod acoustics;
mod draw;
mod pulse;

use std::ops::Range;

use seldgen_core::channels::Array;
use seldgen_core::direction::{self, Vector};
use seldgen_core::seed::Seed;
use seldgen_core::{Error, RATE_HZ, Result};

pub use self::acoustics::Shoebox;
pub use self::draw::ShoeboxRanges;
use crate::room::Position;
use crate::store::{Scrutiny, Source, Store, Stored};
use seldgen_core::statistics::median;

/// How many rooms `builtin:shoebox` stands for.
const DEFAULT_COUNT: u32 = 100;
const MAX_COUNT: u32 = 10_000;

/// The number of rooms that `builtin:<name>` stands for.
pub(crate) fn count_in(name: &str) -> Result<u32> {
    let count = if name == "shoebox" {
        Some(DEFAULT_COUNT)
    } else {
        name.strip_prefix("shoebox:").and_then(|count| count.parse().ok())
    };
    count.filter(|count| (1..=MAX_COUNT).contains(count)).ok_or_else(|| {
        Error::Setting(format!(
            "`builtin:{name}` is not builtin:shoebox, or builtin:shoebox:N for 1 to {MAX_COUNT} rooms"
        ))
    })
}

/// The name of a bank's nth simulated room, counted from 1.
pub fn simulated_room_name(nth: u32) -> String {
    format!("shoebox-{nth:05}")
}

struct Simulated {
    room: Shoebox,
    array: Array,
    sources_m: Vec<Vector>,
    seed: Seed,
}

impl Store for Simulated {
    fn read(&self, block: Range<usize>) -> Result<Vec<Stored>> {
        let simulate =
            |index: usize| self.room.response(self.sources_m[index], self.array, self.seed.at(index as u64));
        Ok(block.map(|index| Stored { samples: simulate(index), rate_hz: RATE_HZ }).collect())
    }

    fn name(&self, position: usize) -> String {
        format!("position {position}")
    }
}

/// Draws a room and its positions. Responses are simulated when they are read.
pub(crate) fn open(name: &str, ranges: &ShoeboxRanges, seed: Seed, array: Array) -> Source {
    let mut random = seed.named("geometry").random();
    let room = ranges.room(&mut random);
    let (sources_m, trajectories) = ranges.sources(&room, &mut random);
    let offsets =
        sources_m.iter().map(|&source| room.as_heard(direction::difference(source, room.microphone_m)));
    let positions: Vec<Position> =
        offsets.map(|offset| Position::at(offset).expect("sources keep their distance")).collect();
    let median_distance_m =
        median(positions.iter().filter_map(|position| position.distance_m)).expect("a room has sources");
    Source {
        file: name.into(),
        convention: array.convention(),
        trajectories: Some(trajectories),
        blocks: (0..positions.len()).map(|index| index..index + 1).collect(),
        positions,
        scrutiny: Scrutiny::Needless { median_energy: room.expected_energy(median_distance_m) },
        notices: Vec::new(),
        simulated: Some(room.clone()),
        store: Box::new(Simulated { room, array, sources_m, seed: seed.named("tails") }),
    }
}
