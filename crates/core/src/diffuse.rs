//! Noise that comes from all directions alike, as the background of a room and its late reverberation do.
//!
//! Random spectra are shaped, transformed, and joined by short cross-fades. The real and imaginary parts of a
//! transform are independent noises of one spectrum, and serve as two blocks of one channel.

use std::f32::consts::FRAC_PI_2;

use rand::Rng;
use rustfft::num_complex::Complex32;

use crate::channels::{Array, Quad};
use crate::fft::{Transforms, frequencies_hz};
use crate::seed::Seed;
use crate::tetrahedron::{CORNERS, RigidSphere};
use crate::{RATE_HZ, simd};

/// The variance of a random byte, as the real or imaginary part of a bin.
const BYTE_VARIANCE: f64 = (256.0 * 256.0 - 1.0) / 12.0;

/// A diffuse field, as one kind of array hears it.
pub struct Field {
    array: Array,
    block_samples: usize,
    /// For each bin of W, then of Y, Z and X; for MIC, of the sums of capsules that stand for them.
    amplitudes: Vec<f32>,
    fade: Vec<(f32, f32)>,
}

impl Field {
    /// A field with this power at each frequency in Hz, made in blocks of this length. A power of 1 at all
    /// frequencies gives W a variance of 1.
    pub fn new(array: Array, block_samples: usize, power: impl Fn(f64) -> f64) -> Self {
        let powers = |frequency_hz: f64| {
            let (omni, dipole) = match array {
                Array::Foa => (1.0, 1.0 / 3.0),
                Array::Mic => RigidSphere::at(frequency_hz).diffuse_powers(),
            };
            [omni, dipole, dipole, dipole]
                .map(|share| share * power(frequency_hz) / BYTE_VARIANCE / block_samples as f64)
        };
        let powers: Vec<[f64; 4]> = frequencies_hz(block_samples).map(powers).collect();
        let fade_samples = block_samples / 8;
        Self {
            array,
            block_samples,
            amplitudes: (0..4)
                .flat_map(|channel| powers.iter().map(move |bin| bin[channel].sqrt() as f32))
                .collect(),
            fade: (0..fade_samples)
                .map(|n| (FRAC_PI_2 * (n as f32 + 0.5) / fade_samples as f32).sin_cos())
                .collect(),
        }
    }

    /// Steady noise.
    pub fn steady(&self, seed: Seed, len_samples: usize) -> Vec<Quad> {
        self.generate(seed, len_samples, self.amplitudes.clone(), |_| {})
    }

    /// Noise whose amplitude at each frequency in Hz falls as `exp(-rate × seconds)`, from `start_s` on. It falls in
    /// steps of two blocks, so the rates should be small.
    pub fn decaying(
        &self,
        seed: Seed,
        len_samples: usize,
        start_s: f64,
        rate_per_s: impl Fn(f64) -> f64,
    ) -> Vec<Quad> {
        let block_samples = self.block_samples;
        let step_s = (2 * (block_samples - self.fade.len())) as f64 / f64::from(RATE_HZ);
        let rates: Vec<f64> = frequencies_hz(block_samples).map(rate_per_s).collect();
        let after =
            |seconds: f64| rates.iter().map(|rate| (-rate * seconds).exp() as f32).collect::<Vec<_>>();
        let apply = |amplitudes: &mut [f32], factors: &[f32]| {
            for channel in amplitudes.chunks_mut(block_samples) {
                // Held above the subnormal numbers, which processors are slow with.
                channel
                    .iter_mut()
                    .zip(factors)
                    .for_each(|(amplitude, factor)| *amplitude = (*amplitude * factor).max(1e-15));
            }
        };
        let (mut amplitudes, step) = (self.amplitudes.clone(), after(step_s));
        apply(&mut amplitudes, &after(start_s + step_s / 2.0));
        self.generate(seed, len_samples, amplitudes, |amplitudes| apply(amplitudes, &step))
    }

    fn generate(
        &self,
        seed: Seed,
        len_samples: usize,
        mut amplitudes: Vec<f32>,
        advance: impl Fn(&mut [f32]),
    ) -> Vec<Quad> {
        let block_samples = self.block_samples;
        let (mut random, mut bits) = (seed.random(), vec![0u64; block_samples]);
        let [mut spectra, mut blocks] = [(); 2].map(|()| simd::Aligned::zeros(4 * block_samples));
        let mut transforms = Transforms::new(block_samples);
        let mut noise = Vec::with_capacity(len_samples + 3 * block_samples);
        simd::widest(
            #[inline(always)]
            || {
                while noise.len() < len_samples + self.fade.len() {
                    // A byte is enough for each part of a bin: every sample is a sum of hundreds of them.
                    bits.fill_with(|| random.next_u64().to_le());
                    let bytes: &[[i8; 2]] = bytemuck::cast_slice(&bits);
                    for ((bin, [re, im]), amplitude) in spectra.iter_mut().zip(bytes).zip(&amplitudes) {
                        *bin = Complex32::new(f32::from(*re) + 0.5, f32::from(*im) + 0.5) * amplitude;
                    }
                    transforms.inverse(&mut spectra, &mut blocks);
                    self.append(&mut noise, &blocks, |value| value.re);
                    self.append(&mut noise, &blocks, |value| value.im);
                    advance(&mut amplitudes);
                }
                noise.truncate(len_samples);
                if self.array == Array::Mic {
                    let signs = CORNERS.map(|corner| corner.map(|sign| sign as f32));
                    for quad in &mut noise {
                        let [w, y, z, x] = *quad;
                        for (capsule, [sign_x, sign_y, sign_z]) in quad.iter_mut().zip(signs) {
                            *capsule = w + sign_x * x + sign_y * y + sign_z * z;
                        }
                    }
                }
            },
        );
        noise
    }

    /// Adds a block, whose start takes over from the end of the one before at constant power.
    #[inline(always)]
    fn append(&self, noise: &mut Vec<Quad>, blocks: &[Complex32], part: impl Fn(&Complex32) -> f32) {
        let block_samples = blocks.len() / 4;
        let quads = |from: usize| {
            let [a, b, c, d] =
                [0, 1, 2, 3].map(|channel| &blocks[channel * block_samples..][from..block_samples]);
            a.iter().zip(b).zip(c).zip(d).map(|(((a, b), c), d)| [part(a), part(b), part(c), part(d)])
        };
        let overlap = noise.len().min(self.fade.len());
        let first = noise.len() - overlap;
        for ((old, new), (rising, falling)) in noise[first..].iter_mut().zip(quads(0)).zip(&self.fade) {
            old.iter_mut().zip(new).for_each(|(old, new)| *old = *old * falling + new * rising);
        }
        noise.extend(quads(overlap));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn white(array: Array, len_samples: usize) -> Vec<Quad> {
        Field::new(array, 2048, |_| 1.0).steady(Seed::new(1), len_samples)
    }

    fn covariance(noise: &[Quad], a: usize, b: usize) -> f64 {
        noise.iter().map(|quad| f64::from(quad[a] * quad[b])).sum::<f64>() / noise.len() as f64
    }

    #[test]
    fn foa_channels_are_unrelated_and_each_dipole_has_a_third_of_the_power() {
        let noise = white(Array::Foa, 500_001);
        assert_eq!(noise.len(), 500_001);
        for (a, b) in (0..4).flat_map(|a| (0..4).map(move |b| (a, b))) {
            let expected = if a != b { 0.0 } else { [1.0, 1.0 / 3.0][a.min(1)] };
            assert!((covariance(&noise, a, b) - expected).abs() < 0.01, "{a} {b}");
        }
    }

    #[test]
    fn the_joints_are_as_loud_as_the_rest() {
        let joints: Vec<Quad> = white(Array::Foa, 1_000_000)
            .chunks_exact(2048 - 256)
            .flat_map(|hop| &hop[96..160])
            .copied()
            .collect();
        assert!((covariance(&joints, 0, 0) - 1.0).abs() < 0.03);
    }

    #[test]
    fn capsules_agree_at_low_frequencies_and_not_at_high_ones() {
        let coherence = |band_hz: std::ops::Range<f64>| {
            let noise = Field::new(Array::Mic, 2048, |hz| f64::from(band_hz.contains(&hz)))
                .steady(Seed::new(2), 200_000);
            covariance(&noise, 0, 3) / covariance(&noise, 0, 0)
        };
        assert!(coherence(0.0..100.0) > 0.98 && coherence(5000.0..12_000.0).abs() < 0.1);
    }
}
