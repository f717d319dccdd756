//! Finding and measuring the direct sound in a response.

use std::f32::consts::PI;
use std::sync::LazyLock;

use num_complex::Complex32;
use seldgen_core::channels::{Convention, Quad};
use seldgen_core::direction::Direction;
use seldgen_core::{RATE_HZ, simd};

/// 2.7 ms. The window's far half ends before the floor reflection of a source a few metres away.
const WINDOW_SAMPLES: usize = 64;
const BIN_HZ: f64 = RATE_HZ as f64 / WINDOW_SAMPLES as f64;
/// Bins 1 to 10, up to 3750 Hz.
const BINS: usize = 10;

/// The sample at which the direct sound peaks: the first peak within 12 dB of the highest, since
/// reflections that coincide can be louder than it.
pub(crate) fn arrival(samples: &[Quad]) -> usize {
    // Differences of neighbours are blind to the DC offset of a poor converter.
    let before = |index: usize| index.checked_sub(1).map_or(samples[samples.len() - 1], |at| samples[at]);
    let jump =
        |index: usize| (0..4).map(|c| (samples[index][c] - before(index)[c]).abs()).fold(0.0, f32::max);
    let flat = samples.as_flattened();
    let highest = simd::widest(
        #[inline(always)]
        || flat.iter().zip(&flat[4..]).fold(0, |peak, (a, b)| peak.max((a - b).abs().to_bits())),
    );
    let threshold = 0.25 * f32::from_bits(highest);
    let first = (0..samples.len()).find(|&index| jump(index) >= threshold).unwrap_or(0);
    let nearby = first..samples.len().min(first + WINDOW_SAMPLES / 4);
    nearby.rev().max_by(|&a, &b| jump(a).total_cmp(&jump(b))).unwrap_or(first)
}

/// The spectrum of the direct sound, in the channels as they are stored.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub(crate) struct DirectSound([[Complex32; 4]; BINS]);

impl DirectSound {
    pub fn measure(samples: &[Quad], arrival: usize) -> Self {
        // A Hann window leaks DC into bin 1, so each wave has the window's own share taken out.
        static WAVES: LazyLock<[[Complex32; WINDOW_SAMPLES]; BINS]> = LazyLock::new(|| {
            let phase = |n: usize| PI * n as f32 / WINDOW_SAMPLES as f32;
            let window = |n: usize| phase(n).sin().powi(2);
            std::array::from_fn(|bin| {
                let wave = |n: usize| Complex32::cis(-2.0 * phase(n * (bin + 1)));
                let leak = (0..WINDOW_SAMPLES).map(|n| wave(n) * window(n)).sum::<Complex32>();
                std::array::from_fn(|n| (wave(n) - leak / (WINDOW_SAMPLES / 2) as f32) * window(n))
            })
        });
        let skipped = (WINDOW_SAMPLES / 2).saturating_sub(arrival);
        let window = &samples[arrival + skipped - WINDOW_SAMPLES / 2..];
        Self(WAVES.each_ref().map(|wave| {
            [0, 1, 2, 3]
                .map(|c| wave[skipped..].iter().zip(window).map(|(weight, quad)| weight * quad[c]).sum())
        }))
    }

    /// The direction that the sound comes from, if the channels follow `convention`.
    pub fn direction(&self, convention: Convention) -> Option<Direction> {
        let array = convention.array();
        let bins = self.0.iter().take((array.intensity_limit_hz() / BIN_HZ) as usize);
        let vectors = bins.map(|&bin| array.intensity(convention.to_dcase(bin)));
        Direction::towards(
            vectors.fold([0.0; 3], |sum, vector| [0, 1, 2].map(|axis| sum[axis] + vector[axis])),
        )
    }

    /// |(X, Y, Z)| / |W| after conversion, which is 1 for a plane wave if `convention` is right.
    pub fn dipole_ratio(&self, convention: Convention) -> f64 {
        let power = |c: usize| {
            self.0.iter().map(|&bin| f64::from(convention.to_dcase(bin)[c].norm_sqr())).sum::<f64>()
        };
        ((power(1) + power(2) + power(3)) / power(0).max(f64::MIN_POSITIVE)).sqrt()
    }
}
