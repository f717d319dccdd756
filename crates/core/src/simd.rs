//! Plain loops, compiled for the vector instructions that the processor turns out to have.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

/// Runs `work` with the widest available instructions. Only code that is inlined into it gains, so mark the
/// closure `#[inline(always)]`. Results do not depend on the instruction set.
#[inline(always)]
pub fn widest<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}

/// A buffer that starts on a cache line, so that no vector load straddles two.
pub struct Aligned<T> {
    lines: Vec<CacheLine>,
    len: usize,
    item: PhantomData<T>,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

impl<T: Pod> Aligned<T> {
    /// `len` zeros.
    pub fn zeros(len: usize) -> Self {
        Self { lines: bytemuck::zeroed_vec((len * size_of::<T>()).div_ceil(64)), len, item: PhantomData }
    }
}

impl<T: Pod> Deref for Aligned<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &bytemuck::cast_slice(&self.lines)[..self.len]
    }
}

impl<T: Pod> DerefMut for Aligned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.len]
    }
}

const LANES: usize = 16;

/// Folds `term` of each item into [`LANES`] separate accumulators, which is what lets the loop vectorise.
#[inline(always)]
fn fold_lanes<T: Copy>(
    items: &[T],
    start: f32,
    term: impl Fn(T) -> f32,
    fold: impl Fn(f32, f32) -> f32,
) -> [f32; LANES] {
    let mut lanes = [start; LANES];
    let (groups, rest) = items.as_chunks::<LANES>();
    for group in groups {
        for lane in 0..LANES {
            lanes[lane] = fold(lanes[lane], term(group[lane]));
        }
    }
    for (lane, &item) in lanes.iter_mut().zip(rest) {
        *lane = fold(*lane, term(item));
    }
    lanes
}

/// The sum of `term` over the items.
#[inline]
pub fn sum_by<T: Copy>(items: &[T], term: impl Fn(T) -> f32) -> f64 {
    widest(
        #[inline(always)]
        || {
            let mut total = 0.0;
            // Short runs in f32 lose next to nothing; long ones would.
            for run in items.chunks(4096) {
                total += f64::from(fold_lanes(run, 0.0, &term, |sum, term| sum + term).iter().sum::<f32>());
            }
            total
        },
    )
}

/// Folds values in no particular order, as for their minimum.
#[inline]
pub fn fold(values: &[f32], start: f32, fold: impl Fn(f32, f32) -> f32) -> f32 {
    widest(
        #[inline(always)]
        || fold_lanes(values, start, |value| value, &fold).into_iter().fold(start, &fold),
    )
}

/// The sum of squares.
pub fn energy(samples: &[f32]) -> f64 {
    sum_by(samples, |sample| sample * sample)
}

/// The largest magnitude. It is not finite if any sample is not.
pub fn peak(samples: &[f32]) -> f32 {
    // Magnitudes order as their bits do, with NaN above infinity.
    widest(
        #[inline(always)]
        || f32::from_bits(samples.iter().fold(0, |peak, sample| peak.max(sample.abs().to_bits()))),
    )
}

/// Multiplies every sample by `gain`.
pub fn scale(samples: &mut [f32], gain: f32) {
    widest(
        #[inline(always)]
        || samples.iter_mut().for_each(|sample| *sample *= gain),
    );
}

/// Adds `gain` times `source` to `target`.
pub fn add_scaled(target: &mut [f32], source: &[f32], gain: f32) {
    widest(
        #[inline(always)]
        || target.iter_mut().zip(source).for_each(|(target, source)| *target += gain * source),
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_sum_keeps_its_precision() {
        assert!((energy(&vec![0.1; 3_000_007]) / 30_000.07 - 1.0).abs() < 1e-5);
    }

    #[test]
    fn the_peak_is_a_magnitude_and_shows_nan() {
        assert_eq!(peak(&[0.25, -0.5, 0.0]), 0.5);
        assert!(peak(&[1.0, f32::NAN, 2.0]).is_nan());
    }
}
