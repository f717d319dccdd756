//! Dropout whose mask follows from a seed, so that it needs neither storing nor a generator's state.

use burn::backend::DispatchDevice;
use burn::tensor::{Device, Distribution, Tensor, TensorData};
use seldgen_core::seed::Seed;

/// One mask. On the `cpu` device, whether a value is kept is a hash of its index.
#[derive(Clone, Copy, Debug)]
pub struct Dropout {
    pub(crate) key: u32,
    /// Values whose hash is below this are dropped.
    pub(crate) threshold: u32,
    /// The factor on those that are kept.
    pub(crate) gain: f32,
}

impl Dropout {
    /// Keeps everything.
    pub const NONE: Self = Self { key: 0, threshold: 0, gain: 1.0 };

    /// The shifts and multipliers of the hash, which is lowbias32 without its last step: that changes only low bits.
    pub(crate) const ROUNDS: [(u32, u32); 2] = [(16, 0x7feb_352d), (15, 0x846c_a68b)];

    /// Drops each value with a probability below 1.
    pub fn new(probability: f64, seed: Seed) -> Self {
        let threshold = (probability * 2f64.powi(32)) as u32;
        Self { key: seed.digest() as u32, threshold, gain: (1.0 - probability).recip() as f32 }
    }

    pub(crate) fn is_on(self) -> bool {
        self.threshold > 0
    }

    /// What the value at an index is multiplied by.
    #[inline(always)]
    pub(crate) fn factor(self, index: u32) -> f32 {
        let round =
            |hash: u32, (shift, multiplier): (u32, u32)| (hash ^ hash >> shift).wrapping_mul(multiplier);
        let hash = Self::ROUNDS.into_iter().fold(index.wrapping_add(self.key), round);
        if hash >= self.threshold { self.gain } else { 0.0 }
    }

    pub(crate) fn apply<const D: usize>(self, x: Tensor<D>) -> Tensor<D> {
        self.apply_shared(x.dims(), x)
    }

    /// Applies a mask of `shape`, which is repeated along its axes of length 1.
    pub(crate) fn apply_shared<const D: usize>(self, shape: [usize; D], x: Tensor<D>) -> Tensor<D> {
        if !self.is_on() {
            return x;
        }
        let device = x.device().without_autodiff();
        if is_flex(&device) {
            let factors = (0..shape.iter().product()).map(|index: usize| self.factor(index as u32));
            return x * Tensor::from_data(TensorData::new(factors.collect(), shape), &device);
        }
        // Sending masks to a GPU would take longer than the step, so it draws its own from the key.
        device.seed(self.key.into());
        x * (Tensor::random(shape, Distribution::Bernoulli(self.gain.recip().into()), &device) * self.gain)
    }
}

/// Whether this is Burn's own CPU backend.
pub(crate) fn is_flex(device: &Device) -> bool {
    matches!(device.clone().without_autodiff().as_dispatch(), DispatchDevice::Flex(_))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_is_kept_and_neither_neighbours_nor_seeds_are_related() {
        const COUNT: u32 = 1 << 20;
        let [first, second] = [0, 1].map(|seed| Dropout::new(0.1, Seed::new(7).at(seed)));
        let mean = |term: &dyn Fn(u32) -> f32| {
            (0..COUNT).map(|at| f64::from(term(at))).sum::<f64>() / f64::from(COUNT)
        };
        // Independent factors have products with a mean of 1; five standard errors are 0.0024.
        assert!((mean(&|at| first.factor(at)) - 1.0).abs() < 0.0024);
        assert!((mean(&|at| first.factor(at) * second.factor(at)) - 1.0).abs() < 0.0024);
        for lag in [1, 2, 16, 50, 64, 1024, 65536] {
            assert!((mean(&|at| first.factor(at) * first.factor(at + lag)) - 1.0).abs() < 0.004, "{lag}");
        }
    }
}
