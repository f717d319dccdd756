//! Elementary functions and dropout masks on vectors. Each function is good to about the precision of f32.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LN_2, LOG2_E};

use pulp::Simd;

use super::simd::{Span, Vector, splat};
use crate::dropout::Dropout;

impl<S: Simd> Vector<S> {
    /// The coefficients start with the highest power's.
    #[inline(always)]
    fn polynomial<const N: usize>(self, coefficients: [f32; N]) -> Self {
        let mut sum = splat(self.0, coefficients[0]);
        for &coefficient in &coefficients[1..] {
            sum = sum.mul_add(self, splat(self.0, coefficient));
        }
        sum
    }

    /// 2 to the power of a number that is not much above 0. The least result is 2⁻⁶⁰, whose products are still normal
    /// numbers: smaller ones are slow on many processors.
    #[inline(always)]
    pub fn exp2(self) -> Self {
        // Adding 1.5 × 2²³ leaves the nearest integer in the low bits.
        const ROUNDER: f32 = 12_582_912.0;
        let (simd, x) = (self.0, splat(self.0, -60.0).max(self));
        let shifted = x + ROUNDER;
        // Fitted to 2ˣ from -½ to ½ for the least relative error, which is 1e-7.
        let mantissa = (x - (shifted - ROUNDER)).polynomial([
            1.326_472_7e-3,
            9.671_513e-3,
            0.055_507_336,
            0.240_222_42,
            LN_2 - 2e-7,
            1.0,
        ]);
        let exponent = simd.wrapping_dyn_shl_u32s(simd.transmute_u32s_f32s(shifted.1), simd.splat_u32s(23));
        Self(simd, simd.transmute_f32s_u32s(simd.add_u32s(simd.transmute_u32s_f32s(mantissa.1), exponent)))
    }

    #[inline(always)]
    pub fn sigmoid(self) -> Self {
        let (one, small) = (splat(self.0, 1.0), (self.abs() * -LOG2_E).exp2());
        // The last term is 0, except that it passes NaN on.
        (self.if_below(splat(self.0, 0.0), small, one) / (one + small)).plus(0.0, self)
    }

    #[inline(always)]
    pub fn tanh(self) -> Self {
        splat(self.0, -1.0).plus(2.0, (self + self).sigmoid())
    }

    /// The exact GELU and its derivative, from Abramowitz and Stegun's formula 7.1.26 for the error function.
    #[inline(always)]
    pub fn gelu(self) -> (Self, Self) {
        let (one, bell) = (splat(self.0, 1.0), (self * self * (-0.5 * LOG2_E)).exp2());
        let t = one / one.plus(0.327_591_1 * FRAC_1_SQRT_2, self.abs());
        let tail =
            t.polynomial([0.530_702_7, -0.726_576, 0.710_706_9, -0.142_248_37, 0.127_414_8]) * t * bell;
        let below = self.if_below(splat(self.0, 0.0), tail, one - tail);
        (self * below, below.plus(0.5 * FRAC_1_SQRT_2 * FRAC_2_SQRT_PI, self * bell))
    }
}

/// `first`, `first + step` and so on, wrapping around as the indices of a mask do.
#[inline(always)]
pub fn counting<S: Simd>(simd: S, first: usize, step: usize) -> S::u32s {
    const LANE: [u32; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
    let steps = simd.mul_u32s(S::as_simd_u32s(&LANE).0[0], simd.splat_u32s(step as u32));
    simd.add_u32s(steps, simd.splat_u32s(first as u32))
}

impl Dropout {
    /// [`Self::factor`] of each index.
    #[inline(always)]
    pub(super) fn factors<S: Simd>(self, simd: S, indices: S::u32s) -> Vector<S> {
        let mut hash = simd.add_u32s(indices, simd.splat_u32s(self.key));
        for (shift, multiplier) in Self::ROUNDS {
            let mixed = simd.xor_u32s(hash, simd.wrapping_dyn_shr_u32s(hash, simd.splat_u32s(shift)));
            hash = simd.mul_u32s(mixed, simd.splat_u32s(multiplier));
        }
        let is_dropped = simd.less_than_u32s(hash, simd.splat_u32s(self.threshold));
        Vector(simd, simd.select_f32s(is_dropped, simd.splat_f32s(0.0), simd.splat_f32s(self.gain)))
    }

    /// Applies the mask to the values at a span of the whole tensor.
    #[inline(always)]
    pub(super) fn on<S: Simd>(self, span: Span<S>, values: Vector<S>) -> Vector<S> {
        if self.is_on() {
            values * self.factors(span.simd, counting(span.simd, span.start, 1))
        } else {
            values
        }
    }
}
