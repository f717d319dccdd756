//! Responses in HDF5, which both SOFA and MATLAB v7.3 files are.

use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use hdf5_pure::{ChunkCacheConfig, Dataset, File, FileAccessProperties};
use seldgen_core::audio::interleave;
use seldgen_core::{AtPath, Error, Result};

use crate::store::{MAX_RESPONSE_S, Stored};

/// Values that are decoded at a time, so that they stay in the processor's cache until they are sorted.
const SLAB_VALUES: usize = 1 << 18;
/// The most values in one chunk, or in responses that share chunks: 4 GiB as f32.
const MAX_BLOCK_VALUES: usize = 1 << 30;
/// The most responses in one array.
const MAX_RESPONSES: usize = 1_000_000;

/// Opens a file for reading on demand.
pub(crate) fn open(path: &Path) -> Result<File> {
    // Asked first so that a missing file is not reported as a damaged one.
    std::fs::File::open(path).at(path)?;
    let properties = FileAccessProperties::new().with_chunk_cache(ChunkCacheConfig::disabled());
    File::open_streaming_with_options(path, properties).map_err(|error| damaged(path, error))
}

pub(crate) fn damaged(path: &Path, error: impl Display) -> Error {
    Error::input(path, format!("is truncated, damaged or not an HDF5 file ({error})"))
}

/// An array of [response, channel, sample], perhaps with a last axis of 1.
pub(crate) struct Responses {
    path: PathBuf,
    dataset: Dataset,
    rank: usize,
    pub count: usize,
    pub channel_count: usize,
    pub len_samples: usize,
    /// The responses and samples in a chunk.
    chunk: (usize, usize),
}

impl Responses {
    pub fn new(path: &Path, dataset: Dataset, rate_hz: u32) -> Result<Self> {
        let sizes = |shape: Vec<u64>| shape.into_iter().map(|size| size as usize).collect::<Vec<_>>();
        let shape = sizes(dataset.shape().map_err(|error| damaged(path, error))?);
        let (count, channel_count, len_samples) = match shape[..] {
            _ if shape.contains(&0) => Err("holds no responses".to_owned()),
            [count, channels, len] | [count, channels, len, 1] => Ok((count, channels, len)),
            [_, _, _, emitters] => {
                Err(format!("has {emitters} emitters in each measurement; only 1 is supported"))
            }
            _ => Err(format!("has responses of shape {shape:?}, not [position, channel, sample]")),
        }
        .map_err(|cause| Error::input(path, cause))?;
        let chunk = dataset.chunk_shape().map_err(|error| damaged(path, error))?.map(sizes);
        let chunk_values =
            chunk.iter().flatten().fold(1, |product: usize, &size| product.saturating_mul(size));
        let chunk = match chunk.as_deref() {
            Some(&[rows, _, samples, ..]) => (rows.clamp(1, count), samples.clamp(1, len_samples)),
            _ => (1, len_samples),
        };
        let block_values = chunk.0.saturating_mul(channel_count).saturating_mul(len_samples);
        if len_samples as f64 > MAX_RESPONSE_S * f64::from(rate_hz) {
            Err(Error::input(path, format!("has responses longer than the limit of {MAX_RESPONSE_S} s")))
        } else if count > MAX_RESPONSES || block_values.max(chunk_values) > MAX_BLOCK_VALUES {
            let limits =
                format!("{MAX_RESPONSES} responses, and {MAX_BLOCK_VALUES} samples that share chunks");
            Err(Error::input(path, format!("has responses of shape {shape:?}; the limits are {limits}")))
        } else {
            Ok(Self {
                path: path.to_owned(),
                dataset,
                rank: shape.len(),
                count,
                channel_count,
                len_samples,
                chunk,
            })
        }
    }

    /// Runs of responses that share no chunk with another run, numbered from `first`.
    pub fn blocks(&self, first: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let rows =
            (SLAB_VALUES / (self.channel_count * self.len_samples)).max(1).next_multiple_of(self.chunk.0);
        split(first..first + self.count, rows)
    }

    /// Four channels of some responses.
    pub fn read(&self, rows: Range<usize>, channels: [usize; 4], rate_hz: u32) -> Result<Vec<Stored>> {
        let channel_count = 1 + channels.into_iter().fold(0, usize::max);
        let slab_samples = (SLAB_VALUES / (rows.len() * channel_count)).max(1).next_multiple_of(self.chunk.1);
        let mut responses: Vec<_> =
            rows.clone().map(|_| Stored { samples: Vec::with_capacity(self.len_samples), rate_hz }).collect();
        for times in split(0..self.len_samples, slab_samples) {
            let start = [rows.start, 0, times.start, 0].map(|index| index as u64);
            let count = [rows.len(), channel_count, times.len(), 1].map(|size| size as u64);
            let slab = self.dataset.read_f32_region(&start[..self.rank], &count[..self.rank]);
            let slab = slab.map_err(|error| damaged(&self.path, error))?;
            for (response, row) in responses.iter_mut().zip(slab.chunks_exact(channel_count * times.len())) {
                let planes = channels.map(|channel| &row[channel * times.len()..][..times.len()]);
                response.samples.extend(interleave(planes));
            }
        }
        Ok(responses)
    }
}

fn split(whole: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    whole.clone().step_by(size).map(move |start| start..whole.end.min(start + size))
}
