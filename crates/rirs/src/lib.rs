//! Spatial room responses from TAU-SRIR, SOFA files, WAV folders and a simulator, behind one type: [`Bank`].
//!
//! A bank knows every position at once, but reads responses only when they are asked for, and keeps a bounded
//! number of them.

mod bank;
mod check;
mod decay;
mod direct;
mod discover;
mod hdf5;
mod mat5;
mod paths;
mod response;
mod room;
mod shoebox;
mod sofa;
mod spill;
mod store;
mod tau;
mod wav_folder;

pub use bank::{Bank, Request, TRUST_ADVICE};
pub use discover::{is_room, list_rooms};
pub use paths::Path;
pub use response::Response;
pub use room::{Position, Room};
pub use shoebox::{Shoebox, ShoeboxRanges, simulated_room_name};
