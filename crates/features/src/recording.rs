//! The four channels that features are made from, out of any audio file or array.

use std::borrow::Cow;
use std::path::Path;

use ndarray::{Array3, ArrayView2, Axis};
use seldgen_core::audio::{self, Audio, Blocks, Resampler};
use seldgen_core::channels::{Array, Convention, EIGENMIKE_TETRAHEDRON};
use seldgen_core::{Error, RATE_HZ, Result, files, names, simd};

use crate::extract::extract;
use crate::kind::Extractor;

/// For a recording that is held in memory, at 1.4 GB an hour.
const MAX_RECORDING_S: f64 = 3.0 * 3600.0;
/// Floats may pass full scale, but not by as much as integers that were saved unscaled.
const MAX_PEAK: f32 = 100.0;

/// The four channels of a recording at 24 kHz: the first four, or an Eigenmike's tetrahedron.
pub fn read_audio(path: &Path, array: Array) -> Result<[Vec<f32>; 4]> {
    let blocks = Blocks::open(path)?;
    Converter::new(path, array, blocks.rate_hz).convert(Some(blocks.all(MAX_RECORDING_S)?), true)
}

/// The features of those channels.
pub fn extract_file(extractor: Extractor, path: &Path) -> Result<Array3<f32>> {
    let channels = read_audio(path, extractor.kind.array())?;
    extract_some(extractor, channels.each_ref().map(Vec::as_slice), path)
}

/// The same for samples of [channel, sample], in any order in memory. Errors call them `name`.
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
    for channel in &mut channels {
        require_full_scale(simd::peak(channel), name)?;
        if rate_hz != RATE_HZ {
            *channel = audio::resample(channel, rate_hz, RATE_HZ).into();
        }
    }
    extract_some(extractor, channels.each_ref().map(|channel| &channel[..]), name)
}

fn extract_some(extractor: Extractor, channels: [&[f32]; 4], path: &Path) -> Result<Array3<f32>> {
    if channels[0].len() < extractor.kind.hop_samples() {
        return Err(Error::input(path, "is shorter than one frame"));
    }
    Ok(extract(extractor, channels))
}

/// How long a recording lasts. Only its start is decoded, to see that it has those channels.
pub fn duration_s(path: &Path, array: Array) -> Result<f64> {
    let mut start = Blocks::open(path)?;
    Converter::new(path, array, RATE_HZ).convert(start.next(1)?, true)?;
    Blocks::open(path)?.duration_s()
}

/// Turns a file's blocks into those four channels.
pub(crate) struct Converter<'a> {
    path: &'a Path,
    array: Array,
    resamplers: [Resampler; 4],
}

impl<'a> Converter<'a> {
    pub fn new(path: &'a Path, array: Array, rate_hz: u32) -> Self {
        Self { path, array, resamplers: std::array::from_fn(|_| Resampler::new(rate_hz, RATE_HZ)) }
    }

    pub fn convert(&mut self, block: Option<Audio>, is_last: bool) -> Result<[Vec<f32>; 4]> {
        let mut taken = block.map(|block| self.take_four(block)).transpose()?.unwrap_or_default();
        let mut channels: [Vec<f32>; 4] = std::array::from_fn(|index| {
            self.resamplers[index].push(std::mem::take(&mut taken[index]), is_last)
        });
        if self.array == Array::Foa && files::has_extension(self.path, &["amb"]) {
            let [w, x, y, z] = channels;
            channels = [w, y, z, x];
            simd::scale(&mut channels[0], Convention::Fuma.to_dcase([1.0; 4])[0]);
        }
        Ok(channels)
    }

    fn take_four(&self, Audio { mut channels, peak, .. }: Audio) -> Result<[Vec<f32>; 4]> {
        let taken = four_among(channels.len(), self.array, self.path)?;
        require_full_scale(peak, self.path)?;
        Ok(taken.map(|index| std::mem::take(&mut channels[index])))
    }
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
