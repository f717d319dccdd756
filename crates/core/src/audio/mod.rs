//! Audio in and out.

mod pcm;
mod read;
mod resample;
mod wav;
mod wide;

use std::path::Path;

pub use read::{Audio, Reader, check_rate, read};
pub use resample::{resample, resample_quads};
pub use wav::{Encoding, write_wav};

/// Four channels, sample by sample.
pub fn interleave([a, b, c, d]: [&[f32]; 4]) -> impl Iterator<Item = crate::channels::Quad> {
    a.iter().zip(b).zip(c).zip(d).map(|(((&a, &b), &c), &d)| [a, b, c, d])
}

/// Whether a file's name says that it is audio. Some of these kinds cannot be decoded; they are listed so
/// that such a file is reported rather than overlooked.
pub fn is_audio(path: &Path) -> bool {
    const EXTENSIONS: &[&str] = &[
        "wav", "wave", "amb", "flac", "ogg", "oga", "mp3", "aac", "m4a", "mp4", "aif", "aiff", "mka", "opus",
        "webm", "wma", "w64", "rf64", "caf",
    ];
    crate::files::has_extension(path, EXTENSIONS)
}
