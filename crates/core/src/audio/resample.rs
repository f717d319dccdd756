//! Changing the sample rate, without delay.
//!
//! Blocks are transformed, cut or padded in frequency, and transformed back (overlap-save). Two blocks share
//! each complex transform and overlap by only an eighth, where a streaming resampler transforms every sample
//! twice. That matters: with a large library, each mixture has new clips to convert.

use std::f64::consts::{SQRT_2, TAU};
use std::sync::{Arc, LazyLock};

use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use crate::cache::{Cache, Weigh};
use crate::channels::Quad;
use crate::simd;

/// The low-pass is a Gaussian edge. In cycles per sample of the lower rate: flat to 0.45, -90 dB at 0.5.
const CUTOFF: f64 = 0.47;
const EDGE_DEVIATION: f64 = 0.0075;

/// How far that filter rings, in samples of the lower rate, before it is below -110 dB.
const REACH: usize = 80;

struct Plan {
    forward: Arc<dyn Fft<f32>>,
    inverse: Arc<dyn Fft<f32>>,
    /// The filter from 0 Hz up, and from the lowest negative frequency up to the last below 0 Hz.
    positive: Vec<Complex32>,
    negative: Vec<Complex32>,
    /// Input samples that a block holds before the time of its first output sample.
    lead_in: usize,
    hop_in: usize,
    hop_out: usize,
}

impl Weigh for Plan {
    fn bytes(&self) -> usize {
        3 * size_of::<Complex32>() * (self.forward.len() + self.inverse.len())
    }
}

impl Plan {
    fn shared(from_hz: u32, to_hz: u32) -> Arc<Self> {
        static PLANS: LazyLock<Cache<(usize, usize), Plan>> = LazyLock::new(|| Cache::new(16 << 20));
        let common = num_integer::gcd(from_hz, to_hz);
        let (unit_in, unit_out) = ((from_hz / common) as usize, (to_hz / common) as usize);
        PLANS.get_or((unit_in, unit_out), || Self::new(unit_in, unit_out))
    }

    /// The output from block `first` on: all of it if the signal ends with `samples`, and else the pairs of blocks
    /// that need no later ones.
    fn resample(&self, samples: &[f32], first: usize, has_ended: bool) -> Vec<f32> {
        let ahead = samples.len() - first * self.hop_in;
        let len_out = match has_ended {
            true => (ahead * self.hop_out).div_ceil(self.hop_in),
            false => ahead.saturating_sub(self.forward.len()) / (2 * self.hop_in) * 2 * self.hop_out,
        };
        simd::widest(
            #[inline(always)]
            || self.run(samples, first, len_out),
        )
    }

    /// `unit_in` input samples last as long as `unit_out` output samples.
    fn new(unit_in: usize, unit_out: usize) -> Self {
        let unit = unit_in.min(unit_out);
        let overlap_units = (2 * REACH).div_ceil(unit);
        let units = (2 * overlap_units).max((16 * REACH).div_ceil(unit)).next_power_of_two();
        let (len_in, lead_in) = (units * unit_in, overlap_units * unit_in / 2);
        let filter = |bin: usize| {
            let edge = (bin as f64 / (units * unit) as f64 - CUTOFF) / (EDGE_DEVIATION * SQRT_2);
            let advance = TAU * (bin * lead_in % len_in) as f64 / len_in as f64;
            Complex32::from_polar((0.5 * libm::erfc(edge) / len_in as f64) as f32, advance as f32)
        };
        let positive: Vec<_> = (0..units * unit / 2).map(filter).collect();
        let mut planner = FftPlanner::new();
        Self {
            forward: planner.plan_fft_forward(len_in),
            inverse: planner.plan_fft_inverse(units * unit_out),
            negative: positive[1..].iter().rev().map(Complex32::conj).collect(),
            positive,
            lead_in,
            hop_in: (units - overlap_units) * unit_in,
            hop_out: (units - overlap_units) * unit_out,
        }
    }

    /// The input of one block. Only a block that reaches past an end of the signal needs `padded`.
    fn block<'a>(&self, samples: &'a [f32], index: usize, padded: &'a mut Vec<f32>) -> &'a [f32] {
        let (len, first) = (self.forward.len(), index * self.hop_in);
        let inside = &samples[first.saturating_sub(self.lead_in).min(samples.len())..];
        if first >= self.lead_in && inside.len() >= len {
            return &inside[..len];
        }
        padded.clear();
        padded.resize(self.lead_in.saturating_sub(first), 0.0);
        padded.extend(inside.iter().take(len));
        padded.resize(len, 0.0);
        padded
    }

    /// `len_out` samples from the start of block `first` on.
    #[inline(always)]
    fn run(&self, samples: &[f32], first: usize, len_out: usize) -> Vec<f32> {
        let zeros = |len| vec![Complex32::ZERO; len];
        let (mut input, mut output) = (zeros(self.forward.len()), zeros(self.inverse.len()));
        let mut scratch =
            zeros(self.forward.get_inplace_scratch_len().max(self.inverse.get_inplace_scratch_len()));
        let (mut padded_first, mut padded_second) = (Vec::new(), Vec::new());
        let mut resampled = Vec::with_capacity(len_out + 2 * self.hop_out);
        for index in (first..first + len_out.div_ceil(self.hop_out)).step_by(2) {
            let first = self.block(samples, index, &mut padded_first);
            let second = self.block(samples, index + 1, &mut padded_second);
            for ((value, &re), &im) in input.iter_mut().zip(first).zip(second) {
                *value = Complex32::new(re, im);
            }
            self.forward.process_with_scratch(&mut input, &mut scratch);
            let (negative_in, negative_out) =
                (input.len() - self.negative.len(), output.len() - self.negative.len());
            multiply(&mut output, &input, &self.positive);
            output[self.positive.len()..negative_out].fill(Complex32::ZERO);
            multiply(&mut output[negative_out..], &input[negative_in..], &self.negative);
            self.inverse.process_with_scratch(&mut output, &mut scratch);
            resampled.extend(output[..self.hop_out].iter().map(|value| value.re));
            resampled.extend(output[..self.hop_out].iter().map(|value| value.im));
        }
        resampled.truncate(len_out);
        resampled
    }
}

#[inline(always)]
fn multiply(products: &mut [Complex32], spectrum: &[Complex32], filter: &[Complex32]) {
    for ((product, value), gain) in products.iter_mut().zip(spectrum).zip(filter) {
        *product = value * gain;
    }
}

/// The same sound at another rate. Only the ratio of the rates matters.
pub fn resample(samples: &[f32], from_hz: u32, to_hz: u32) -> Vec<f32> {
    if from_hz == to_hz { samples.to_vec() } else { Plan::shared(from_hz, to_hz).resample(samples, 0, true) }
}

/// [`resample`] for a signal that comes in pieces. The samples are the same, bit for bit.
pub struct Resampler {
    /// There is none between equal rates.
    plan: Option<Arc<Plan>>,
    /// The input that is still needed, from the start of a block.
    pending: Vec<f32>,
    /// The blocks at its start that were given out, and serve only as the next one's past.
    blocks_done: usize,
}

impl Resampler {
    /// At the start of a signal.
    pub fn new(from_hz: u32, to_hz: u32) -> Self {
        Self {
            plan: (from_hz != to_hz).then(|| Plan::shared(from_hz, to_hz)),
            pending: Vec::new(),
            blocks_done: 0,
        }
    }

    /// Takes the next piece, and gives the output that is settled.
    pub fn push(&mut self, piece: Vec<f32>, is_last: bool) -> Vec<f32> {
        let Some(plan) = &self.plan else { return piece };
        super::append(&mut self.pending, piece);
        let output = plan.resample(&self.pending, self.blocks_done, is_last);
        let done = self.blocks_done + output.len() / plan.hop_out;
        self.blocks_done = done.min(1);
        self.pending.drain(..((done - self.blocks_done) * plan.hop_in).min(self.pending.len()));
        output
    }
}

/// [`resample`] for four channels.
pub fn resample_quads(quads: Vec<Quad>, from_hz: u32, to_hz: u32) -> Vec<Quad> {
    if from_hz == to_hz {
        return quads;
    }
    let channel =
        |index: usize| resample(&quads.iter().map(|quad| quad[index]).collect::<Vec<_>>(), from_hz, to_hz);
    let [a, b, c, d] = [0, 1, 2, 3].map(channel);
    super::interleave([&a, &b, &c, &d]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tone(frequency_hz: f64, rate_hz: u32, len: usize) -> Vec<f32> {
        (0..len).map(|n| (TAU * frequency_hz * n as f64 / f64::from(rate_hz) + 0.3).sin() as f32).collect()
    }

    fn away_from_ends(samples: &[f32]) -> &[f32] {
        &samples[600..samples.len() - 600]
    }

    #[test]
    fn tones_keep_their_level_and_phase() {
        for rate_hz in [8000, 11_025, 16_000, 22_050, 32_000, 44_100, 44_101, 48_000, 96_000, 192_000] {
            for share_of_rate in [0.01, 0.43] {
                let frequency_hz = share_of_rate * f64::from(rate_hz.min(24_000));
                let mut error = resample(&tone(frequency_hz, rate_hz, 2 * rate_hz as usize), rate_hz, 24_000);
                assert_eq!(error.len(), 48_000);
                simd::add_scaled(&mut error, &tone(frequency_hz, 24_000, 48_000), -1.0);
                let worst = simd::peak(away_from_ends(&error));
                assert!(worst < 2e-5, "{frequency_hz} Hz at {rate_hz} Hz is off by {worst}");
            }
        }
    }

    #[test]
    fn what_is_above_the_new_nyquist_frequency_goes() {
        for frequency_hz in [12_050.0, 15_000.0, 21_000.0] {
            let aliased = resample(&tone(frequency_hz, 44_100, 44_100), 44_100, 24_000);
            assert!(simd::peak(away_from_ends(&aliased)) < 3e-5, "{frequency_hz} Hz");
        }
    }

    #[test]
    fn a_short_signal_is_the_start_of_its_padded_self() {
        for len in [0, 1, 146, 147, 2057, 2058, 2059, 4117] {
            let mut samples = tone(900.0, 44_100, len);
            let mut short = resample(&samples, 44_100, 24_000);
            assert_eq!(short.len(), (len * 80).div_ceil(147));
            samples.resize(9000, 0.0);
            simd::add_scaled(&mut short, &resample(&samples, 44_100, 24_000), -1.0);
            assert!(simd::peak(&short) < 1e-5, "{len}");
        }
    }
}
