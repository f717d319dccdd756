//! The vocabulary that seldgen's crates share: directions, channels, classes, labels, audio files,
//! the folder layout, seeds and recipes.

pub mod approx;
pub mod audio;
pub mod cache;
pub mod channels;
pub mod classes;
pub mod corpus;
pub mod diffuse;
pub mod direction;
mod error;
pub mod fft;
pub mod files;
pub mod labels;
pub mod layout;
pub mod names;
pub mod parallel;
pub mod recipe;
pub mod seed;
pub mod simd;
pub mod slips;
pub mod span;
pub mod staging;
pub mod statistics;
pub mod swap;
pub mod table;
pub mod tensor_header;
pub mod tetrahedron;
pub mod turn;

pub use error::{AtPath, Error, Result};

/// The sample rate of all audio that seldgen writes.
pub const RATE_HZ: u32 = 24_000;

/// Samples in one label frame of 100 ms.
pub const FRAME_SAMPLES: usize = 2400;

/// Label frames in one second.
pub const FRAMES_PER_SECOND: f64 = RATE_HZ as f64 / FRAME_SAMPLES as f64;

/// The speed of sound in air at 20 °C.
pub const SOUND_SPEED_M_PER_S: f64 = 343.0;

/// The version of the stored forms (settings, class lists, plans) that this build writes.
pub const FORMAT_VERSION: u32 = 1;

/// Refuses a stored file that a later seldgen wrote.
pub fn check_format_version(path: &std::path::Path, found: u32) -> Result<()> {
    if found <= FORMAT_VERSION {
        return Ok(());
    }
    Err(Error::input(
        path,
        format!("has format version {found}, but this seldgen reads up to {FORMAT_VERSION}: upgrade it"),
    ))
}
