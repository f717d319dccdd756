//! The features of a recording of any length, a block at a time.

use std::path::Path;

use ndarray::{Array3, s};
use seldgen_core::Result;

use crate::extract::{peak_powers, to_decibels, with_powers};
use crate::kind::Extractor;
use crate::recording::{HELD_READ_SAMPLES, MAX_RECORDING_S, Source, require_frames};
use crate::stft::FFT_SAMPLES;

/// Decoded at once, at the file's own rate.
const READ_SAMPLES: usize = 1 << 18;
/// A recording with more values than this is read twice instead of being kept: 12 minutes of FOA, 64 MiB.
const MAX_KEPT_VALUES: usize = 16 << 20;

/// The features of a whole recording. Its audio, which is several times as large, is never held whole.
pub fn extract_file(extractor: Extractor, path: &Path) -> Result<Array3<f32>> {
    let (kind, mut blocks) = (extractor.kind, Vec::new());
    let source = Source::open(path, kind.array(), MAX_RECORDING_S)?;
    let block_frames = HELD_READ_SAMPLES / kind.hop_samples();
    for_each_block_of_powers(source, HELD_READ_SAMPLES, extractor, block_frames, |block| {
        blocks.push(block);
        Ok(())
    })?;
    let mut features = if blocks.len() == 1 {
        blocks.remove(0)
    } else {
        let frames = blocks.iter().map(|block| block.dim().1).sum();
        let mut joined = Array3::zeros((kind.channels(), frames, kind.bins()));
        for (block, first) in blocks.into_iter().zip((0..).step_by(block_frames)) {
            joined.slice_mut(s![.., first..first + block.dim().1, ..]).assign(&block);
        }
        joined
    };
    let peaks = peak_powers(&features);
    to_decibels(kind, &mut features, peaks);
    require_frames(features, path)
}

/// Gives `take` what [`crate::extract`] would give for the file, cut into blocks of `block_frames`; the last may be
/// shorter. Memory does not grow with the file's length.
pub fn for_each_block(
    path: &Path,
    extractor: Extractor,
    block_frames: usize,
    take: impl FnMut(Array3<f32>) -> Result<()>,
) -> Result<()> {
    keeping_at_most(MAX_KEPT_VALUES, path, extractor, block_frames, take)
}

fn keeping_at_most(
    max_kept_values: usize,
    path: &Path,
    extractor: Extractor,
    block_frames: usize,
    mut take: impl FnMut(Array3<f32>) -> Result<()>,
) -> Result<()> {
    // The floor of the log-mel values follows from the whole recording, so no block is finished before its end.
    let (mut peaks, mut kept, mut values) = ([0.0f32; 4], Some(Vec::new()), 0);
    let open = || Source::open(path, extractor.kind.array(), f64::INFINITY);
    for_each_block_of_powers(open()?, READ_SAMPLES, extractor, block_frames, |block| {
        peaks.iter_mut().zip(peak_powers(&block)).for_each(|(peak, own)| *peak = peak.max(own));
        values += block.len();
        kept.take_if(|_| values > max_kept_values);
        kept.iter_mut().zip([block]).for_each(|(kept, block)| kept.push(block));
        Ok(())
    })?;
    let finish = |mut block| {
        to_decibels(extractor.kind, &mut block, peaks);
        take(block)
    };
    match kept {
        Some(blocks) => blocks.into_iter().try_for_each(finish),
        None => for_each_block_of_powers(open()?, READ_SAMPLES, extractor, block_frames, finish),
    }
}

fn for_each_block_of_powers(
    mut source: Source,
    read_samples: usize,
    extractor: Extractor,
    block_frames: usize,
    mut take: impl FnMut(Array3<f32>) -> Result<()>,
) -> Result<()> {
    let hop_samples = extractor.kind.hop_samples();
    // How far a frame reaches to either side.
    let reach_hops = (FFT_SAMPLES / 2).div_ceil(hop_samples);
    // `first` is the next frame, counted from the start of the samples that are held.
    let (mut held, mut first) = (<[Vec<f32>; 4]>::default(), 0);
    loop {
        let wanted = (first + block_frames + reach_hops) * hop_samples;
        while held[0].len() < wanted && source.append(read_samples, &mut held)? {}
        let end = (first + block_frames).min(held[0].len() / hop_samples);
        if end == first {
            return Ok(());
        }
        take(with_powers(extractor, held.each_ref().map(Vec::as_slice), first..end))?;
        first = end.min(reach_hops);
        held.iter_mut().for_each(|held| drop(held.drain(..(end - first) * hop_samples)));
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Axis, concatenate};

    use super::*;
    use crate::{Kind, extract, read_audio};

    #[test]
    fn blocks_join_to_the_whole_bit_for_bit() {
        let folder = tempfile::tempdir().unwrap();
        for (rate_hz, channels, len, kind, block_frames) in [
            (24_000, 4, 2 * READ_SAMPLES, Kind::LogmelIv, 250),
            (44_100, 4, 600_011, Kind::LogmelIv, 7),
            (16_000, 4, 280_000, Kind::SalsaLite, 500),
            (48_000, 32, READ_SAMPLES, Kind::LogmelGcc, 1),
            (24_000, 4, 300_000, Kind::Einv2, 400),
            (22_050, 4, HELD_READ_SAMPLES + 90_001, Kind::LogmelIv, 2000),
            (24_000, 4, 500, Kind::LogmelIv, 250),
        ] {
            let path = folder.path().join("take.wav");
            let spec = hound::WavSpec {
                channels,
                sample_rate: rate_hz,
                bits_per_sample: 16,
                sample_format: hound::SampleFormat::Int,
            };
            let mut writer = hound::WavWriter::create(&path, spec).unwrap();
            // Silence and then noise: the floor of the first blocks comes from the last.
            for at in 0..len * usize::from(channels) {
                let noise = (at.wrapping_mul(at).wrapping_mul(0x9e37_79b9) >> 13) as i16;
                writer.write_sample(if at < 2 * len { 0 } else { noise }).unwrap();
            }
            writer.finalize().unwrap();
            let whole = extract(kind, read_audio(&path, kind.array()).unwrap().each_ref().map(Vec::as_slice));
            assert!(extract_file(kind.into(), &path).unwrap() == whole, "{rate_hz} Hz, {len} samples");
            for max_kept_values in [0, usize::MAX] {
                let mut blocks = Vec::new();
                let keep = |block| {
                    blocks.push(block);
                    Ok(())
                };
                keeping_at_most(max_kept_values, &path, kind.into(), block_frames, keep).unwrap();
                assert!(blocks.iter().rev().skip(1).all(|block| block.dim().1 == block_frames));
                let views: Vec<_> = blocks.iter().map(|it| it.view()).collect();
                assert!(concatenate(Axis(1), &views).unwrap() == whole, "{rate_hz} Hz, {len} samples");
            }
        }
    }
}
