//! A room: where its sources stood.

use std::path::PathBuf;

use seldgen_core::direction::{self, Direction, Vector};

use crate::paths::Path;
use crate::shoebox::Shoebox;

/// Where a source stood, as seen from the microphone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Position {
    /// The direction from the microphone.
    pub direction: Direction,
    /// The distance, if the bank states it.
    pub distance_m: Option<f64>,
}

impl Position {
    /// The position at an offset in metres; `None` for the microphone's own place.
    pub fn at(offset_m: Vector) -> Option<Self> {
        Some(Self { direction: Direction::towards(offset_m)?, distance_m: Some(direction::length(offset_m)) })
    }
}

/// One microphone in one room.
#[derive(Clone, Debug)]
pub struct Room {
    /// Unique within a bank.
    pub name: String,
    /// The number in file names. It depends on the room alone, unless another room of the run has the same.
    pub number: u32,
    /// Every position, in stored order.
    pub positions: Vec<Position>,
    /// The indices of the positions that events may take.
    pub usable: Vec<usize>,
    /// The ways along which an event may move.
    pub paths: Vec<Path>,
    /// For a room of TAU-SRIR, the folder of its file. Its `number` is then the database's.
    pub tau_folder: Option<PathBuf>,
    /// For a simulated room, what it is like.
    pub simulated: Option<Shoebox>,
}
