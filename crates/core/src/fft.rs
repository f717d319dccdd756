//! Complex Fourier transforms, planned once for each size.

use std::sync::{Arc, LazyLock};

use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use crate::cache::{Cache, Weigh};
use crate::{RATE_HZ, simd};

/// Forward and inverse.
struct Plans([Arc<dyn Fft<f32>>; 2]);

impl Weigh for Plans {
    fn bytes(&self) -> usize {
        4 * self.0[0].len() * size_of::<Complex32>()
    }
}

/// The transforms of one size, with scratch space for one thread. Neither is scaled. Each takes any whole number
/// of blocks at once, and leaves its input in no particular state.
pub struct Transforms {
    plans: Arc<Plans>,
    scratch: simd::Aligned<Complex32>,
}

impl Transforms {
    /// Cheap for a size that was used lately.
    pub fn new(size: usize) -> Self {
        static PLANS: LazyLock<Cache<usize, Plans>> = LazyLock::new(|| Cache::new(32 << 20));
        let plans = PLANS.get_or(size, || {
            let mut planner = FftPlanner::new();
            Plans([planner.plan_fft_forward(size), planner.plan_fft_inverse(size)])
        });
        let scratch_len = plans.0.iter().map(|plan| plan.get_outofplace_scratch_len()).fold(0, usize::max);
        Self { plans, scratch: simd::Aligned::zeros(scratch_len) }
    }

    /// From time to frequency.
    pub fn forward(&mut self, input: &mut [Complex32], output: &mut [Complex32]) {
        self.plans.0[0].process_outofplace_with_scratch(input, output, &mut self.scratch);
    }

    /// From frequency to time.
    pub fn inverse(&mut self, input: &mut [Complex32], output: &mut [Complex32]) {
        self.plans.0[1].process_outofplace_with_scratch(input, output, &mut self.scratch);
    }
}

/// The frequency of each bin at 24 kHz, without its sign.
pub fn frequencies_hz(size: usize) -> impl Iterator<Item = f64> {
    (0..size).map(move |bin| bin.min(size - bin) as f64 * f64::from(RATE_HZ) / size as f64)
}
