//! The four channels that features are made from, out of any audio file.

use std::path::Path;

use seldgen_core::audio::{Audio, Blocks, Resampler};
use seldgen_core::channels::{Array, Convention, EIGENMIKE_TETRAHEDRON};
use seldgen_core::{Error, RATE_HZ, Result, files, names, simd};

/// For a recording that is held in memory, at 1.4 GB an hour.
const MAX_RECORDING_S: f64 = 3.0 * 3600.0;
/// Floats may pass full scale, but not by as much as integers that were saved unscaled.
const MAX_PEAK: f32 = 100.0;

/// The four channels of a recording at 24 kHz: the first four, or an Eigenmike's tetrahedron.
pub fn read_audio(path: &Path, array: Array) -> Result<[Vec<f32>; 4]> {
    let blocks = Blocks::open(path)?;
    Converter::new(path, array, blocks.rate_hz).convert(Some(blocks.all(MAX_RECORDING_S)?), true)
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
        let taken = match (channels.len(), self.array) {
            (count @ ..4, array) => {
                return Err(Error::input(
                    self.path,
                    format!("has {}, but {array} needs 4", names::count(count, "channel")),
                ));
            }
            (32, Array::Mic) => EIGENMIKE_TETRAHEDRON,
            _ => [0, 1, 2, 3],
        };
        if peak > MAX_PEAK {
            return Err(Error::input(self.path, format!("has samples of {peak}, but full scale is 1")));
        }
        Ok(taken.map(|index| std::mem::take(&mut channels[index])))
    }
}
