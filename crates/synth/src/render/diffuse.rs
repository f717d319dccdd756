//! Noise that comes from all directions alike, as the background of a room does.
//!
//! Random spectra are shaped, transformed, and joined by short cross-fades. The real and imaginary parts of a
//! transform are independent noises of one spectrum, and serve as two blocks of one channel.

use std::f32::consts::FRAC_PI_2;
use std::sync::{Arc, LazyLock};

use rand::Rng;
use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftPlanner};
use seldgen_core::channels::{Array, Quad};
use seldgen_core::seed::Seed;
use seldgen_core::tetrahedron::{CORNERS, RigidSphere};
use seldgen_core::{RATE_HZ, simd};

const BLOCK_SAMPLES: usize = 2048;
const FADE_SAMPLES: usize = 256;
/// The spectrum is pink above this frequency, and falls away below it.
const CORNER_HZ: f64 = 60.0;

/// The amplitude in each bin of W, then of Y, Z and X; for MIC, of the sums of capsules that stand for them.
fn amplitudes(array: Array) -> Vec<f32> {
    let powers = |bin: usize| {
        let frequency_hz = bin.min(BLOCK_SAMPLES - bin) as f64 * f64::from(RATE_HZ) / BLOCK_SAMPLES as f64;
        let (omni, dipole) = match array {
            Array::Foa => (1.0, 1.0 / 3.0),
            Array::Mic => RigidSphere::at(frequency_hz).diffuse_powers(),
        };
        let ratio = frequency_hz / CORNER_HZ;
        [omni, dipole, dipole, dipole].map(|power| power * ratio.powi(3) / (1.0 + ratio.powi(4)))
    };
    let powers: Vec<[f64; 4]> = (0..BLOCK_SAMPLES).map(powers).collect();
    (0..4).flat_map(|channel| powers.iter().map(move |bin| bin[channel].sqrt() as f32)).collect()
}

/// Noise at no particular level.
pub(super) fn noise(seed: u64, array: Array, len_samples: usize) -> Vec<Quad> {
    static INVERSE: LazyLock<Arc<dyn Fft<f32>>> =
        LazyLock::new(|| FftPlanner::new().plan_fft_inverse(BLOCK_SAMPLES));
    static FOA: LazyLock<Vec<f32>> = LazyLock::new(|| amplitudes(Array::Foa));
    static MIC: LazyLock<Vec<f32>> = LazyLock::new(|| amplitudes(Array::Mic));
    let amplitudes: &[f32] = if array == Array::Foa { &FOA } else { &MIC };
    let fade: Vec<_> =
        (0..FADE_SAMPLES).map(|n| (FRAC_PI_2 * (n as f32 + 0.5) / FADE_SAMPLES as f32).sin_cos()).collect();

    let mut random = Seed::new(seed).random();
    let mut bits = vec![0u64; BLOCK_SAMPLES];
    let (mut spectra, mut blocks) =
        (simd::Aligned::zeros(4 * BLOCK_SAMPLES), simd::Aligned::zeros(4 * BLOCK_SAMPLES));
    let mut scratch = simd::Aligned::zeros(INVERSE.get_outofplace_scratch_len());
    let mut noise = Vec::with_capacity(len_samples + 2 * BLOCK_SAMPLES + FADE_SAMPLES);
    simd::widest(
        #[inline(always)]
        || {
            while noise.len() < len_samples + FADE_SAMPLES {
                // A byte is enough for each part of a bin: every sample is a sum of thousands of them.
                bits.fill_with(|| random.next_u64().to_le());
                let bytes: &[[i8; 2]] = bytemuck::cast_slice(&bits);
                for ((bin, [re, im]), amplitude) in spectra.iter_mut().zip(bytes).zip(amplitudes) {
                    *bin = Complex32::new(f32::from(*re) + 0.5, f32::from(*im) + 0.5) * amplitude;
                }
                INVERSE.process_outofplace_with_scratch(&mut spectra, &mut blocks, &mut scratch);
                append(&mut noise, &blocks, |value| value.re, &fade);
                append(&mut noise, &blocks, |value| value.im, &fade);
            }
            noise.truncate(len_samples);
            if array == Array::Mic {
                let signs = CORNERS.map(|corner| corner.map(|sign| sign as f32));
                for quad in &mut noise {
                    let [w, y, z, x] = *quad;
                    *quad = signs.map(|[sign_x, sign_y, sign_z]| w + sign_x * x + sign_y * y + sign_z * z);
                }
            }
        },
    );
    noise
}

/// Adds a block, whose start takes over from the end of the one before at constant power.
#[inline(always)]
fn append(
    noise: &mut Vec<Quad>,
    blocks: &[Complex32],
    part: impl Fn(&Complex32) -> f32,
    fade: &[(f32, f32)],
) {
    let quads = |from: usize| {
        let [a, b, c, d] =
            [0, 1, 2, 3].map(|channel| &blocks[channel * BLOCK_SAMPLES..][from..BLOCK_SAMPLES]);
        a.iter().zip(b).zip(c).zip(d).map(|(((a, b), c), d)| [part(a), part(b), part(c), part(d)])
    };
    let overlap = noise.len().min(FADE_SAMPLES);
    let first = noise.len() - overlap;
    for ((old, new), (rising, falling)) in noise[first..].iter_mut().zip(quads(0)).zip(fade) {
        *old = [0, 1, 2, 3].map(|channel| old[channel] * falling + new[channel] * rising);
    }
    noise.extend(quads(overlap));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covariance(noise: &[Quad], a: usize, b: usize) -> f64 {
        noise.iter().map(|quad| f64::from(quad[a] * quad[b])).sum::<f64>() / noise.len() as f64
    }

    #[test]
    fn foa_channels_are_unrelated_and_each_dipole_has_a_third_of_the_power() {
        let noise = noise(1, Array::Foa, 1_000_001);
        assert_eq!(noise.len(), 1_000_001);
        for (a, b) in (0..4).flat_map(|a| (0..4).map(move |b| (a, b))) {
            let expected = if a != b { 0.0 } else { [1.0, 1.0 / 3.0][a.min(1)] };
            assert!(
                (covariance(&noise, a, b) / covariance(&noise, 0, 0) - expected).abs() < 0.015,
                "{a} {b}"
            );
        }
    }

    #[test]
    fn the_joints_are_as_loud_as_the_rest() {
        let noise = noise(2, Array::Foa, 2_000_000);
        let joints: Vec<Quad> =
            noise.chunks_exact(BLOCK_SAMPLES - FADE_SAMPLES).flat_map(|hop| &hop[96..160]).copied().collect();
        assert!((covariance(&joints, 0, 0) / covariance(&noise, 0, 0) - 1.0).abs() < 0.05);
    }

    #[test]
    fn capsules_agree_at_low_frequencies_and_not_at_high_ones() {
        let noise = noise(3, Array::Mic, 500_000);
        let coherence = |noise: Vec<Quad>| covariance(&noise, 0, 3) / covariance(&noise, 0, 0);
        let lows =
            noise.chunks_exact(100).map(|run| [0, 1, 2, 3].map(|c| run.iter().map(|quad| quad[c]).sum()));
        let highs = noise.windows(3).map(|run| [0, 1, 2, 3].map(|c| run[0][c] - 2.0 * run[1][c] + run[2][c]));
        assert!(coherence(lows.collect()) > 0.98);
        assert!(coherence(highs.collect()).abs() < 0.1);
    }
}
