//! From a clip's origin to one channel at 24 kHz.

use std::ops::Range;
use std::path::Path;

use seldgen_core::audio::{self, Audio, Blocks};
use seldgen_core::{Error, RATE_HZ, Result, simd};

use super::clip::fade;
use super::demo;
use super::listing::{Excerpt, Origin};

const MAX_CLIP_S: f64 = 1800.0;
const CUT_FADE_S: f64 = 0.005;

pub(super) fn sound_of(origin: &Origin) -> Result<Vec<f32>> {
    match origin {
        Origin::Demo { class, take } => Ok(demo::sound(*class, *take)),
        Origin::File { path, excerpt } => to_mono(stored(path, excerpt.as_ref())?, excerpt.is_some(), path),
    }
}

/// Some samples of a file's sound, counted at 24 kHz, without decoding the others.
pub(super) fn stretch(path: &Path, samples: Range<usize>) -> Result<Vec<f32>> {
    let file = Blocks::open(path)?;
    let [start, end] =
        [samples.start, samples.end].map(|at| at as u64 * u64::from(file.rate_hz) / u64::from(RATE_HZ));
    to_mono(file.span(start, (end - start) as usize)?, true, path)
}

/// A clip's samples as its file has them.
pub(super) fn stored(path: &Path, excerpt: Option<&Excerpt>) -> Result<Audio> {
    let mut audio = audio::read(path, MAX_CLIP_S)?;
    excerpt.map(|excerpt| cut(&mut audio, excerpt, path)).transpose()?;
    Ok(audio)
}

pub(super) fn to_mono(mut audio: Audio, was_cut: bool, path: &Path) -> Result<Vec<f32>> {
    // A mean of the channels would cancel where they are out of phase, and the first may be the empty one.
    let centred = audio.channels.iter_mut().map(|channel| (remove_offset(channel), channel));
    let (energy, loudest) =
        centred.rev().max_by(|a, b| a.0.abs().total_cmp(&b.0.abs())).expect("audio has a channel");
    if !energy.is_finite() || energy > 1e30 {
        return Err(Error::input(path, "is far beyond full scale"));
    }
    if was_cut {
        let fade_samples = (CUT_FADE_S * f64::from(audio.rate_hz)) as usize;
        fade(loudest.iter_mut(), fade_samples);
        fade(loudest.iter_mut().rev(), fade_samples);
    }
    Ok(audio::resample(loudest, audio.rate_hz, RATE_HZ))
}

fn cut(audio: &mut Audio, excerpt: &Excerpt, path: &Path) -> Result<()> {
    let (rate_hz, len) = (f64::from(audio.rate_hz), audio.channels[0].len());
    // Some downloaders keep the whole video. The margins allow for a codec's padding, and for a video that ends early.
    let [start_s, end_s] = excerpt.segment_s;
    let is_whole_video = len as f64 / rate_hz > (end_s - start_s + 0.5).max(end_s - 1.0);
    let offset_s = if is_whole_video { start_s } else { 0.0 };
    let [start, end] = excerpt
        .event_s
        .unwrap_or([0.0, end_s - start_s])
        .map(|seconds| len.min(((offset_s + seconds) * rate_hz) as usize));
    if start >= end {
        return Err(Error::input(path, "ends before its labelled event starts"));
    }
    audio.channels.iter_mut().for_each(|channel| *channel = channel[start..end].to_vec());
    Ok(())
}

/// Subtracts the mean, which would pass for sound, and returns the energy that is left.
fn remove_offset(samples: &mut [f32]) -> f64 {
    let mean = (simd::sum_by(samples, |sample| sample) / samples.len() as f64) as f32;
    // Zeros at the ends are padding that was added after the recording, and have no offset.
    let first = samples.iter().position(|&sample| sample != 0.0).unwrap_or(0);
    let end = samples.iter().rposition(|&sample| sample != 0.0).map_or(samples.len(), |last| last + 1);
    let offset = mean * samples.len() as f32 / (end - first) as f32;
    simd::widest(
        #[inline(always)]
        || samples[first..end].iter_mut().for_each(|sample| *sample -= offset),
    );
    simd::energy(samples)
}
