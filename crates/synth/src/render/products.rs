//! The inner loop of convolution: sums of products of spectra.

use pulp::{Simd, WithSimd};
use rustfft::num_complex::Complex32;

/// A spectrum, and two of the same length, one after the other, to multiply it by.
pub(super) struct Term<'a> {
    pub input: &'a [Complex32],
    pub response: &'a [Complex32],
}

/// Sets the halves of `sums` to the sums of the terms' two products. Lengths are multiples of 16 bins.
pub(super) fn sum_products(terms: &[Term], sums: &mut [Complex32]) {
    pulp::Arch::new().dispatch(SumProducts { terms, sums });
}

struct SumProducts<'a, 'b> {
    terms: &'a [Term<'b>],
    sums: &'a mut [Complex32],
}

impl WithSimd for SumProducts<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let sums = S::as_mut_simd_c32s(self.sums).0;
        // Three terms at a time: few enough streams for the prefetcher, and a third of the passes over the sums.
        for (index, terms) in self.terms.chunks(3).enumerate() {
            match terms {
                [a] => add(simd, [a], sums, index == 0),
                [a, b] => add(simd, [a, b], sums, index == 0),
                [a, b, c] => add(simd, [a, b, c], sums, index == 0),
                _ => unreachable!("chunks of up to three"),
            }
        }
    }
}

#[inline(always)]
fn add<S: Simd, const N: usize>(simd: S, terms: [&Term; N], sums: &mut [S::c32s], from_zero: bool) {
    let len = sums.len() / 2;
    let (front_sums, back_sums) = sums.split_at_mut(len);
    let streams = terms.map(|term| {
        let (front, back) = S::as_simd_c32s(term.response).0.split_at(len);
        (&S::as_simd_c32s(term.input).0[..len], front, &back[..len])
    });
    let zero = simd.splat_c32s(Complex32::ZERO);
    for (bin, (front_sum, back_sum)) in front_sums.iter_mut().zip(back_sums).enumerate() {
        let mut totals = if from_zero { (zero, zero) } else { (*front_sum, *back_sum) };
        for (input, front, back) in streams {
            totals = (
                simd.mul_add_e_c32s(front[bin], input[bin], totals.0),
                simd.mul_add_e_c32s(back[bin], input[bin], totals.1),
            );
        }
        (*front_sum, *back_sum) = totals;
    }
}
