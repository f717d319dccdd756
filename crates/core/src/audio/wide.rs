//! WAV files of higher-order Ambisonics and microphone arrays.
//!
//! The general decoder maps channels to loudspeakers. Past the 18 that WAV names, it refuses a file or miscounts
//! its channels, so those files go to a library that only counts them.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use hound::{SampleFormat, WavReader};

use crate::simd;

const MAX_NAMED_CHANNELS: u16 = 18;

pub(super) type Reader = WavReader<BufReader<File>>;

/// The file, if it is such a one.
pub(super) fn open(path: &Path) -> Option<Reader> {
    WavReader::open(path).ok().filter(|reader| reader.spec().channels > MAX_NAMED_CHANNELS)
}

/// Each channel's next `count` samples, with full scale at 1, and their largest magnitude.
pub(super) fn decode(reader: &mut Reader, count: usize) -> hound::Result<(Vec<Vec<f32>>, f32)> {
    let spec = reader.spec();
    let (channels, step) = (usize::from(spec.channels), 0.5f32.powi(i32::from(spec.bits_per_sample) - 1));
    let wanted = count.saturating_mul(channels);
    let samples: Vec<f32> = match spec.sample_format {
        SampleFormat::Float => reader.samples().take(wanted).collect::<Result<_, _>>()?,
        SampleFormat::Int => reader
            .samples::<i32>()
            .take(wanted)
            .map(|sample| sample.map(|steps| steps as f32 * step))
            .collect::<Result<_, _>>()?,
    };
    let channel = |channel: usize| samples.iter().skip(channel).step_by(channels).copied().collect();
    Ok(((0..channels).map(channel).collect(), simd::peak(&samples)))
}
