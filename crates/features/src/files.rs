//! From audio files to `.npy` files.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use ndarray_npy::WriteNpyExt;
use seldgen_core::audio;
use seldgen_core::channels::{Array, Convention, EIGENMIKE_TETRAHEDRON};
use seldgen_core::corpus::{self, ByStem};
use seldgen_core::staging::Staging;
use seldgen_core::{Error, RATE_HZ, Result, files, names, parallel, simd};

use crate::extract::extract;
use crate::kind::Kind;
use crate::stft::HOP_SAMPLES;

/// A recording is held in memory, at 1.4 GB an hour.
const MAX_RECORDING_S: f64 = 3.0 * 3600.0;
/// Floats may pass full scale, but not by as much as integers that were saved unscaled.
const MAX_PEAK: f32 = 100.0;

/// The four channels of a recording at 24 kHz: the first four, or an Eigenmike's tetrahedron.
pub fn read_audio(path: &Path, array: Array) -> Result<[Vec<f32>; 4]> {
    let audio::Audio { mut channels, rate_hz, peak } = audio::read(path, MAX_RECORDING_S)?;
    let taken = match (channels.len(), array) {
        (count @ ..4, _) => {
            return Err(Error::input(
                path,
                format!("has {}, but {array} needs 4", names::count(count, "channel")),
            ));
        }
        (32, Array::Mic) => EIGENMIKE_TETRAHEDRON,
        _ => [0, 1, 2, 3],
    };
    if peak > MAX_PEAK {
        return Err(Error::input(path, format!("has samples of {peak}, but full scale is 1")));
    }
    let mut channels = taken.map(|index| match std::mem::take(&mut channels[index]) {
        samples if rate_hz == RATE_HZ => samples,
        samples => audio::resample(&samples, rate_hz, RATE_HZ),
    });
    if array == Array::Foa && files::has_extension(path, &["amb"]) {
        let [w, x, y, z] = channels;
        channels = [w, y, z, x];
        simd::scale(&mut channels[0], Convention::Fuma.to_dcase([1.0; 4])[0]);
    }
    Ok(channels)
}

/// Recordings to turn into features.
pub struct Extraction {
    kind: Kind,
    recordings: ByStem,
}

impl Extraction {
    /// Finds the recordings in files, folders and datasets.
    pub fn new(kind: Kind, sources: &[PathBuf]) -> Result<Self> {
        Ok(Self { kind, recordings: corpus::audio_files(sources, kind.array())? })
    }

    /// The number of recordings.
    pub fn file_count(&self) -> usize {
        self.recordings.len()
    }

    /// Writes `<stem>.npy` for each, calls `on_file` after each, and returns the number of frames in all.
    pub fn run(&self, out: &Path, on_file: impl Fn() + Sync) -> Result<usize> {
        let (staging, frames) = (Staging::new(out)?, AtomicUsize::new(0));
        parallel::try_each(&Vec::from_iter(&self.recordings), usize::MAX, |(stem, path)| {
            let channels = read_audio(path, self.kind.array())?;
            if channels[0].len() < HOP_SAMPLES {
                return Err(Error::input(path, "is shorter than one frame of 20 ms"));
            }
            let features = extract(self.kind, channels.each_ref().map(Vec::as_slice));
            staging.write_with(&out.join(format!("{stem}.npy")), |file| {
                features.write_npy(file).map_err(std::io::Error::other)
            })?;
            frames.fetch_add(features.dim().1, Ordering::Relaxed);
            on_file();
            Ok(())
        })?;
        Ok(frames.into_inner())
    }
}
