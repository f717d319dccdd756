//! Elementary functions without branches or calls, so that loops over them vectorise. Each is good to about the
//! precision of f32.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_PI_2, FRAC_PI_4, LN_2, LOG2_E, PI};

const MANTISSA_BITS: u32 = 23;
/// Adding 1.5 × 2²³ to a number within ±2²² leaves the nearest integer in the low bits.
pub(crate) const ROUNDER: f32 = 12_582_912.0;

/// The nearest integer to a number within ±2²².
#[inline(always)]
pub fn round(x: f32) -> f32 {
    (x + ROUNDER) - ROUNDER
}

/// The larger of two numbers that are not NaN, in one instruction.
#[inline(always)]
pub fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// The smaller of two numbers that are not NaN, in one instruction.
#[inline(always)]
pub fn smaller(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

/// The logarithm to base 2 of a positive, normal number.
#[inline(always)]
pub fn log2(x: f32) -> f32 {
    // x = m × 2ⁿ with m from √½ to √2, and ln m = 2 artanh((m - 1) / (m + 1)).
    let exponent = (x.to_bits() as i32).wrapping_sub(FRAC_1_SQRT_2.to_bits() as i32) >> MANTISSA_BITS;
    let mantissa = f32::from_bits(x.to_bits().wrapping_sub((exponent << MANTISSA_BITS) as u32));
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let (square, scale) = (s * s, 2.0 * LOG2_E);
    exponent as f32 + s * (scale + square * (scale / 3.0 + square * (scale / 5.0 + square * (scale / 7.0))))
}

/// 2 to the power of a number from -126 to 127.
#[inline(always)]
pub fn exp2(x: f32) -> f32 {
    let shifted = x + ROUNDER;
    let t = (x - round(x)) * LN_2;
    let series = 1.0
        + t * (1.0 + t * (0.5 + t * (1.0 / 6.0 + t * (1.0 / 24.0 + t * (1.0 / 120.0 + t * (1.0 / 720.0))))));
    f32::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << MANTISSA_BITS))
}

/// The angle of the point (x, y), from -π to π; 0 at the origin.
#[inline(always)]
pub fn atan2(y: f32, x: f32) -> f32 {
    let (low, high) = (smaller(x.abs(), y.abs()), larger(larger(x.abs(), y.abs()), f32::MIN_POSITIVE));
    // Measured from 45° if that is nearer than 0°, the angle is small enough for the series.
    let is_near_diagonal = low > 0.414_213_57 * high;
    let t =
        if is_near_diagonal { low - high } else { low } / if is_near_diagonal { low + high } else { high };
    let u = t * t;
    let series = 1.0
        - u * (1.0 / 3.0
            - u * (0.2 - u * (1.0 / 7.0 - u * (1.0 / 9.0 - u * (1.0 / 11.0 - u * (1.0 / 13.0))))));
    let octant = t * series + if is_near_diagonal { FRAC_PI_4 } else { 0.0 };
    let quadrant = if y.abs() > x.abs() { FRAC_PI_2 - octant } else { octant };
    (if x < 0.0 { PI - quadrant } else { quadrant }).copysign(y)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_agrees_with_the_library_in_f64() {
        for step in -100_000..100_000 {
            let x = step as f32 / 800.0;
            let power = f64::from(x).exp2();
            assert!((f64::from(exp2(x)) / power - 1.0).abs() < 4e-7, "exp2 {x}");
            assert!(
                (f64::from(log2(power as f32)) - f64::from(x)).abs() < 3e-7 * f64::from(x.abs()).max(1.0),
                "log2 {x}"
            );
            let (sine, cosine) = (1e-9 * x.sin(), 1e-9 * x.cos());
            assert!(
                (f64::from(atan2(sine, cosine)) - f64::from(sine).atan2(cosine.into())).abs() < 6e-7,
                "atan2 {x}"
            );
        }
        assert_eq!([atan2(0.0, 0.0), atan2(0.0, -1.0), log2(1.0), exp2(0.0)], [0.0, PI, 0.0, 1.0]);
    }
}
