//! From audio files to `.npy` files.

use std::path::{Path, PathBuf};

use ndarray_npy::WriteNpyExt;
use seldgen_core::corpus::{self, ByStem};
use seldgen_core::staging::Staging;
use seldgen_core::{Result, parallel};

use crate::kind::Extractor;
use crate::recording::recordings_at_once;
use crate::stream::extract_file;

/// Recordings to turn into features.
pub struct Extraction {
    extractor: Extractor,
    recordings: ByStem,
}

impl Extraction {
    /// Finds the recordings in files, folders and datasets.
    pub fn new(extractor: Extractor, sources: &[PathBuf]) -> Result<Self> {
        Ok(Self { extractor, recordings: corpus::audio_files(sources, extractor.kind.array())? })
    }

    /// The number of recordings.
    pub fn file_count(&self) -> usize {
        self.recordings.len()
    }

    /// Writes `<stem>.npy` for each, calls `on_file` after each, and returns the number of frames in all.
    pub fn run(&self, out: &Path, on_file: impl Fn() + Sync) -> Result<usize> {
        let staging = Staging::new(out)?;
        let at_once = recordings_at_once(self.recordings.values());
        let by_file = parallel::try_map(&Vec::from_iter(&self.recordings), at_once, |(stem, path)| {
            let features = extract_file(self.extractor, path)?;
            staging.write_with(&out.join(format!("{stem}.npy")), |file| {
                features.write_npy(file).map_err(std::io::Error::other)
            })?;
            on_file();
            Ok(features.dim().1)
        })?;
        Ok(by_file.into_iter().sum())
    }
}
