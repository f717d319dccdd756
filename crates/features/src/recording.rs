//! The four channels that features are made from, out of any audio file or array.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use ndarray::{Array3, ArrayView2, Axis};
use rayon::prelude::*;
use seldgen_core::audio::{self, Audio, Blocks, Resampler};
use seldgen_core::channels::{Array, Convention, EIGENMIKE_TETRAHEDRON};
use seldgen_core::{Error, RATE_HZ, Result, files, names, simd};

use crate::extract::extract;
use crate::kind::Extractor;

/// For a recording that is held in memory: 1.4 GB an hour as audio, and 0.65 to 2.1 GB as features.
pub(crate) const MAX_RECORDING_S: f64 = 3.0 * 3600.0;
/// Such a recording is decoded in pieces of this length, at its own rate. One of a minute is then never copied.
pub(crate) const HELD_READ_SAMPLES: usize = 1 << 21;
/// For all the recordings that are held at one time.
const MAX_HELD_BYTES: u64 = 8 << 30;
/// Floats may pass full scale, but not by as much as integers that were saved unscaled.
const MAX_PEAK: f32 = 100.0;

/// The four channels of a recording at 24 kHz: the first four, or an Eigenmike's tetrahedron.
pub fn read_audio(path: &Path, array: Array) -> Result<[Vec<f32>; 4]> {
    let (mut source, mut channels) = (Source::open(path, array, MAX_RECORDING_S)?, Default::default());
    while source.append(HELD_READ_SAMPLES, &mut channels)? {}
    Ok(channels)
}

/// How many of these recordings may be held at one time, going by the largest file.
pub fn recordings_at_once<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> usize {
    // From 16 bits to 32, and as much again for FLAC or for features.
    const GROWTH: u64 = 4;
    let largest_bytes =
        paths.into_iter().filter_map(|path| Some(path.metadata().ok()?.len())).fold(1, u64::max);
    (MAX_HELD_BYTES / GROWTH / largest_bytes).max(1) as usize
}

/// The features of samples of [channel, sample], in any order in memory. Errors call them `name`.
pub fn extract_samples(
    extractor: Extractor,
    samples: ArrayView2<f32>,
    rate_hz: f64,
    name: &Path,
) -> Result<Array3<f32>> {
    let (rate_hz, (count, len)) = (audio::check_rate(name, rate_hz)?, samples.dim());
    if count > len {
        return Err(Error::input(
            name,
            format!("has the shape ({count}, {len}), but must be [channel, sample]"),
        ));
    }
    let taken = four_among(count, extractor.kind.array(), name)?;
    let mut channels = match samples.reversed_axes().to_slice() {
        Some(interleaved) if count == 4 => audio::apart(interleaved.as_chunks().0).map(Cow::from),
        _ => taken.map(|index| {
            let channel = samples.index_axis_move(Axis(0), index);
            channel.to_slice().map_or_else(|| channel.to_vec().into(), Cow::from)
        }),
    };
    channels.iter().try_for_each(|channel| require_full_scale(simd::peak(channel), name))?;
    if rate_hz != RATE_HZ {
        channels
            .par_iter_mut()
            .for_each(|channel| *channel = audio::resample(channel, rate_hz, RATE_HZ).into());
    }
    require_frames(extract(extractor, channels.each_ref().map(|channel| &channel[..])), name)
}

pub(crate) fn require_frames(features: Array3<f32>, path: &Path) -> Result<Array3<f32>> {
    if features.is_empty() { Err(Error::input(path, "is shorter than one frame")) } else { Ok(features) }
}

/// How long a recording lasts. Only its start is decoded, to see that it has those channels.
pub fn duration_s(path: &Path, array: Array) -> Result<f64> {
    Blocks::open(path)?.next(1)?.map(|start| take_four(start, array, path)).transpose()?;
    Blocks::open(path)?.duration_s()
}

/// A file, read piece by piece as those four channels.
pub(crate) struct Source<'a> {
    path: &'a Path,
    array: Array,
    limit_s: f64,
    blocks: Blocks,
    resamplers: [Resampler; 4],
    has_ended: bool,
}

impl<'a> Source<'a> {
    pub fn open(path: &'a Path, array: Array, limit_s: f64) -> Result<Self> {
        let blocks = Blocks::open(path)?;
        blocks.require_within(limit_s)?;
        let resamplers = std::array::from_fn(|_| Resampler::new(blocks.rate_hz, RATE_HZ));
        Ok(Self { path, array, limit_s, blocks, resamplers, has_ended: false })
    }

    /// Adds about `count` of the file's samples to the channels, unless it has ended.
    pub fn append(&mut self, count: usize, channels: &mut [Vec<f32>; 4]) -> Result<bool> {
        if self.has_ended {
            return Ok(false);
        }
        let block = self.blocks.next(count)?;
        self.blocks.require_within(self.limit_s)?;
        let mut new = block.map(|it| take_four(it, self.array, self.path)).transpose()?.unwrap_or_default();
        self.has_ended = new[0].len() < count;
        // Those that need no conversion are not worth a task.
        let channels_each = if self.blocks.rate_hz == RATE_HZ { 4 } else { 1 };
        new.par_iter_mut().zip(&mut self.resamplers).with_min_len(channels_each).for_each(
            |(new, resampler)| {
                *new = resampler.push(std::mem::take(new), self.has_ended);
            },
        );
        if self.array == Array::Foa && files::has_extension(self.path, &["amb"]) {
            new[1..].rotate_left(1);
            simd::scale(&mut new[0], Convention::Fuma.to_dcase([1.0; 4])[0]);
        }
        channels.iter_mut().zip(new).for_each(|(channel, new)| audio::append(channel, new));
        Ok(true)
    }
}

fn take_four(Audio { mut channels, peak, .. }: Audio, array: Array, path: &Path) -> Result<[Vec<f32>; 4]> {
    let taken = four_among(channels.len(), array, path)?;
    require_full_scale(peak, path)?;
    Ok(taken.map(|index| std::mem::take(&mut channels[index])))
}

fn four_among(channels: usize, array: Array, path: &Path) -> Result<[usize; 4]> {
    match (channels, array) {
        (..4, _) => {
            Err(Error::input(path, format!("has {}, but {array} needs 4", names::count(channels, "channel"))))
        }
        (32, Array::Mic) => Ok(EIGENMIKE_TETRAHEDRON),
        _ => Ok([0, 1, 2, 3]),
    }
}

fn require_full_scale(peak: f32, path: &Path) -> Result<()> {
    if peak <= MAX_PEAK {
        Ok(())
    } else {
        Err(Error::input(path, format!("has samples of {peak}, but full scale is 1")))
    }
}
