//! WAV files of higher-order Ambisonics and microphone arrays.
//!
//! The general decoder maps channels to loudspeakers. Past the 18 that WAV names, it refuses a file or miscounts
//! its channels, so those files go to a library that only counts them.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use hound::{SampleFormat, WavReader};

const MAX_NAMED_CHANNELS: u16 = 18;

/// The file, if it is such a one.
pub(super) fn open(path: &Path) -> Option<WavReader<BufReader<File>>> {
    WavReader::open(path).ok().filter(|reader| reader.spec().channels > MAX_NAMED_CHANNELS)
}

/// Each channel's samples, with full scale at 1.
pub(super) fn decode(mut reader: WavReader<BufReader<File>>) -> hound::Result<Vec<Vec<f32>>> {
    let spec = reader.spec();
    let (count, step) = (usize::from(spec.channels), 0.5f32.powi(i32::from(spec.bits_per_sample) - 1));
    let samples: Vec<f32> = match spec.sample_format {
        SampleFormat::Float => reader.samples().collect::<Result<_, _>>()?,
        SampleFormat::Int => reader
            .samples::<i32>()
            .map(|sample| sample.map(|steps| steps as f32 * step))
            .collect::<Result<_, _>>()?,
    };
    Ok((0..count).map(|channel| samples.iter().skip(channel).step_by(count).copied().collect()).collect())
}
