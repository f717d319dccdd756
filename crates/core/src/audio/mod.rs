//! Audio in and out.

mod pcm;
mod read;
mod resample;
mod wav;
mod wide;

use std::path::Path;

pub use read::{Audio, Blocks, Reader, check_rate, read};
pub use resample::{Resampler, resample, resample_quads};
pub use wav::{Encoding, write_wav, write_wav_header, write_wav_samples};

/// Four channels, sample by sample.
pub fn interleave([a, b, c, d]: [&[f32]; 4]) -> impl Iterator<Item = crate::channels::Quad> {
    a.iter().zip(b).zip(c).zip(d).map(|(((&a, &b), &c), &d)| [a, b, c, d])
}

/// Each channel by itself. A block at a time, so that the sound comes from memory only once.
pub fn apart(quads: &[crate::channels::Quad]) -> [Vec<f32>; 4] {
    let mut channels = [(); 4].map(|()| Vec::with_capacity(quads.len()));
    crate::simd::widest(
        #[inline(always)]
        || {
            for block in quads.chunks(512) {
                for (index, channel) in channels.iter_mut().enumerate() {
                    channel.extend(block.iter().map(|quad| quad[index]));
                }
            }
        },
    );
    channels
}

/// Adds samples to the end of a signal, without copying them if it is empty.
pub fn append(signal: &mut Vec<f32>, samples: Vec<f32>) {
    if signal.is_empty() { *signal = samples } else { signal.extend(samples) }
}

/// Whether three samples in a row are at full scale. One alone is only a normalised peak.
pub fn is_clipped(samples: &[f32]) -> bool {
    const FULL_SCALE: f32 = 0.999;
    let is_full = |sample: &f32| sample.abs() >= FULL_SCALE;
    crate::simd::peak(samples) >= FULL_SCALE && samples.windows(3).any(|near| near.iter().all(is_full))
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
