//! A clip, cut to its audible part, and which of its frames are labelled.

use std::ops::Range;

use rand::RngExt;
use seldgen_core::cache::Weigh;
use seldgen_core::seed::Random;
use seldgen_core::{FRAME_SAMPLES, simd};

/// Loudness is measured in blocks of 10 ms.
const BLOCK_SAMPLES: usize = 240;
const BLOCKS_PER_FRAME: usize = FRAME_SAMPLES / BLOCK_SAMPLES;
/// A clip whose loudest block is below -80 dBFS is silent.
const SILENT_ENERGY: f64 = 1e-8 * BLOCK_SAMPLES as f64;
/// Shorter pauses, such as those between words or knocks, belong to the event.
const MIN_PAUSE_BLOCKS: usize = 40;
/// What is kept before and after the audible part, and faded.
const LEAD_BLOCKS: usize = 1;
const TRAIL_BLOCKS: usize = 2;
/// A frame that has no more of the end than this is not labelled.
const OVERHANG_BLOCKS: usize = 2;

/// Mono samples at 24 kHz, starting with the first audible sound.
pub(crate) struct Clip {
    /// They fill the frames, and may run up to 40 ms past the last. An outline has none.
    samples: Vec<f32>,
    /// The energy of each frame; `None` in a pause. The first and last frames are never in one.
    frame_energies: Vec<Option<f64>>,
    /// What was cut off before the first frame.
    lead_samples: usize,
    /// The least energy of an audible block.
    pub threshold: f64,
}

impl Weigh for Clip {
    fn bytes(&self) -> usize {
        self.samples.capacity() * size_of::<f32>()
    }
}

impl Clip {
    /// Finds the audible part; `None` if there is none.
    pub fn new(samples: Vec<f32>) -> Option<Self> {
        Self::above(0.0, samples)
    }

    /// The same for a part of a clip, in which the whole clip's background must not pass for sound.
    pub fn above(least_threshold: f64, mut samples: Vec<f32>) -> Option<Self> {
        let energies: Vec<f64> = samples.chunks(BLOCK_SAMPLES).map(simd::energy).collect();
        let threshold = threshold(&energies, least_threshold)?;
        let mut audible = Vec::from_iter(energies.iter().map(|&energy| energy >= threshold));
        let (first, last) = (audible.iter().position(|&it| it)?, audible.iter().rposition(|&it| it)?);
        for pause in
            audible[first..last].chunk_by_mut(|a, b| a == b).filter(|run| run.len() < MIN_PAUSE_BLOCKS)
        {
            pause.fill(true);
        }

        let kept = first.saturating_sub(LEAD_BLOCKS)..(last + 1 + TRAIL_BLOCKS).min(energies.len());
        if kept.end < energies.len() {
            samples.truncate(kept.end * BLOCK_SAMPLES);
            fade(samples.iter_mut().rev(), TRAIL_BLOCKS * BLOCK_SAMPLES);
        }
        if kept.start < first {
            samples.drain(..kept.start * BLOCK_SAMPLES);
            fade(samples.iter_mut(), LEAD_BLOCKS * BLOCK_SAMPLES);
        }

        let (audible, energies) = (&audible[kept.start..=last], &energies[kept.start..=last]);
        let frames = audible.chunks(BLOCKS_PER_FRAME).zip(energies.chunks(BLOCKS_PER_FRAME));
        let mut frame_energies: Vec<_> = frames
            .map(|(audible, energies)| audible.contains(&true).then(|| energies.iter().sum()))
            .collect();
        if let [.., Some(before), Some(overhang)] = &mut frame_energies[..]
            && (1..=OVERHANG_BLOCKS).contains(&(audible.len() % BLOCKS_PER_FRAME))
            && *overhang < *before
        {
            *before += *overhang;
            frame_energies.pop();
        }
        samples.resize(samples.len().max(frame_energies.len() * FRAME_SAMPLES), 0.0);
        samples.shrink_to_fit();
        Some(Self { samples, frame_energies, lead_samples: kept.start * BLOCK_SAMPLES, threshold })
    }

    /// Without its samples, which then stay in the file until a part is wanted.
    pub fn into_outline(self) -> Self {
        Self { samples: Vec::new(), ..self }
    }

    pub fn is_outline(&self) -> bool {
        self.samples.is_empty()
    }

    /// The first frame and the end of a part that lasts at most `frames`.
    pub fn draw_part(&self, frames: u32, random: &mut Random) -> [u32; 2] {
        let part = self.excerpt(random.random_range(0..=self.frames().saturating_sub(frames)), frames);
        [part.start, part.end]
    }

    /// Where a part lies in the uncut sound. A frame is added on either side, since not every codec seeks exactly.
    pub fn uncut_samples(&self, [first, end]: [u32; 2]) -> Range<usize> {
        let at = |frame: u32| self.lead_samples + frame as usize * FRAME_SAMPLES;
        at(first).saturating_sub(FRAME_SAMPLES)..at(end) + FRAME_SAMPLES
    }

    pub fn frames(&self) -> u32 {
        self.frame_energies.len() as u32
    }

    fn is_labelled(&self, frame: u32) -> bool {
        self.frame_energies[frame as usize].is_some()
    }

    /// The frames of an excerpt that starts at or after `first`, lasts at most `frames`, and neither starts nor
    /// ends in a pause.
    pub fn excerpt(&self, first: u32, frames: u32) -> Range<u32> {
        let first = (first..self.frames())
            .find(|&frame| self.is_labelled(frame))
            .expect("the last frame is labelled");
        let last = (first..self.frames().min(first + frames)).rfind(|&frame| self.is_labelled(frame));
        first..last.unwrap_or(first) + 1
    }

    /// The pauses in an excerpt, counted from its start.
    pub fn pauses(&self, excerpt: Range<u32>) -> Vec<[u32; 2]> {
        let silent: Vec<u32> = excerpt
            .clone()
            .filter(|&frame| !self.is_labelled(frame))
            .map(|frame| frame - excerpt.start)
            .collect();
        silent.chunk_by(|a, b| a + 1 == *b).map(|run| [run[0], run[run.len() - 1] + 1]).collect()
    }

    /// The RMS of an excerpt's labelled frames.
    pub fn rms(&self, excerpt: Range<u32>) -> f64 {
        let labelled = self.frame_energies[excerpt.start as usize..excerpt.end as usize].iter().flatten();
        (labelled.clone().sum::<f64>() / (labelled.count() * FRAME_SAMPLES) as f64).sqrt()
    }

    /// The samples of an excerpt.
    pub fn samples(&self, excerpt: Range<u32>) -> &[f32] {
        let end = if excerpt.end == self.frames() {
            self.samples.len()
        } else {
            excerpt.end as usize * FRAME_SAMPLES
        };
        &self.samples[excerpt.start as usize * FRAME_SAMPLES..end]
    }
}

/// A block is audible if it is 10 dB above the clip's own background. The threshold stays 25 to 40 dB below
/// the loudest block, so that a steady sound is audible throughout and a faint decay is not labelled for ever.
fn threshold(energies: &[f64], least: f64) -> Option<f64> {
    let peak = energies.iter().copied().fold(0.0, f64::max);
    if peak < SILENT_ENERGY {
        return None;
    }
    // Digital silence is padding, and says nothing about the background.
    let mut sorted: Vec<f64> = energies.iter().copied().filter(|&energy| energy > 1e-8 * peak).collect();
    let tenth = sorted.len() / 10;
    let background = *sorted.select_nth_unstable_by(tenth, f64::total_cmp).1;
    Some((10.0 * background).clamp(1e-4 * peak, 0.00316 * peak).max(least.min(peak)))
}

pub(super) fn fade<'a>(samples: impl Iterator<Item = &'a mut f32>, len: usize) {
    samples.take(len).enumerate().for_each(|(index, sample)| *sample *= index as f32 / len as f32);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A tone whose amplitude changes at the given times.
    fn tone(parts: &[(f64, f32)]) -> Vec<f32> {
        let amplitudes = parts
            .iter()
            .flat_map(|&(seconds, amplitude)| vec![amplitude; (seconds * 24_000.0).round() as usize]);
        amplitudes.enumerate().map(|(n, amplitude)| amplitude * (0.3 * n as f32).sin()).collect()
    }

    #[test]
    fn silent_ends_are_cut_and_only_long_pauses_are_unlabelled() {
        let parts = [(2.0, 0.0), (0.5, 0.5), (0.3, 0.0), (0.2, 0.5), (1.0, 0.0), (0.5, 0.5), (3.0, 0.0)];
        let clip = Clip::new(tone(&parts)).unwrap();
        assert_eq!((clip.frames(), clip.pauses(0..25)), (25, vec![[11, 20]]));
        assert_eq!((clip.excerpt(12, 3), clip.excerpt(5, 10)), (20..23, 5..11));
        assert!((clip.rms(1..5) - 0.5 / 2f64.sqrt()).abs() < 1e-3);
    }

    #[test]
    fn a_recordings_own_background_counts_as_silence_even_beside_padding() {
        let clip = Clip::new(tone(&[(1.0, 0.015), (1.0, 0.5), (1.0, 0.015), (2.0, 0.0)])).unwrap();
        assert_eq!(clip.frames(), 10);
    }

    #[test]
    fn a_steady_quiet_sound_is_kept_whole_and_silence_is_no_clip() {
        let samples = tone(&[(1.0, 0.001)]);
        let clip = Clip::new(samples.clone()).unwrap();
        assert_eq!((clip.frames(), clip.samples(0..10)), (10, &samples[..]));
        assert_eq!(Clip::new(tone(&[(0.002, 0.5)])).unwrap().frames(), 1);
        assert!(Clip::new(tone(&[(1.0, 1e-5)])).is_none());
    }
}
