//! Moderate mix-up: two examples are mixed, and the one with the larger share keeps its labels.

use std::f32::consts::LOG2_10;

use seldgen_core::approx::{exp2, larger, log2, smaller};
use seldgen_core::simd;

use crate::example::{Batch, Example};

/// Doublings of an amplitude in one dB.
const OCTAVES_PER_DB: f32 = LOG2_10 / 20.0;

impl Example<'_> {
    /// Mixes in a partner, with the share `ratio` for this example.
    fn mix(&mut self, features: &[f32], target: &[f32], ratio: f32) {
        let spectra_len = 4 * self.channel_len();
        let (spectra, spatial) = self.features.split_at_mut(spectra_len);
        simd::widest(
            #[inline(always)]
            || {
                // The spectra are mixed as amplitudes, taking their values for dB even when they are standardised,
                // as the authors' code does: 20 log10(λ 10^(a/20) + (1 - λ) 10^(b/20)).
                for (own, other) in spectra.iter_mut().zip(features) {
                    let octaves = larger(smaller((other - *own) * OCTAVES_PER_DB, 120.0), -120.0);
                    *own += log2(ratio + (1.0 - ratio) * exp2(octaves)) * (1.0 / OCTAVES_PER_DB);
                }
                for (own, other) in spatial.iter_mut().zip(&features[spectra_len..]) {
                    *own = ratio * *own + (1.0 - ratio) * other;
                }
            },
        );
        if ratio < 0.5 {
            self.target.copy_from_slice(target);
        }
    }
}

impl Batch<'_> {
    /// Mixes each example with `partners[example]` as that was before, with the share `ratio` for the example itself.
    ///
    /// # Panics
    /// If `partners` is not a permutation of the examples.
    pub fn mix(&mut self, partners: &[usize], ratio: f32) {
        assert_eq!(partners.len(), self.0.len(), "a partner for each example");
        let (mut is_done, mut first_features, mut first_target) =
            (vec![false; partners.len()], Vec::new(), Vec::new());
        for first in 0..partners.len() {
            if is_done[first] || partners[first] == first {
                continue;
            }
            // Going round a cycle, each partner is still unchanged, except the first, of which there is a copy.
            self.0[first].features.clone_into(&mut first_features);
            self.0[first].target.clone_into(&mut first_target);
            let mut current = first;
            while partners[current] != first {
                assert!(!std::mem::replace(&mut is_done[current], true), "partners are a permutation");
                let [own, partner] = self
                    .0
                    .get_disjoint_mut([current, partners[current]])
                    .expect("partners are a permutation");
                own.mix(partner.features, partner.target, ratio);
                current = partners[current];
            }
            is_done[current] = true;
            self.0[current].mix(&first_features, &first_target, ratio);
        }
    }
}
