//! The attention itself, a query at a time. Only that query's row of weights ever exists: the backward pass computes
//! it again.

use std::f32::consts::LOG2_E;

use pulp::Simd;

use crate::dropout::Dropout;
use crate::fused::functions::counting;
use crate::fused::simd::{Isa, Vector, splat};

#[derive(Clone, Copy)]
pub struct Heads {
    pub isa: Isa,
    pub count: usize,
    /// The features of one head.
    pub width: usize,
    pub tokens: usize,
    /// From one feature's row to the next, in values.
    pub step: usize,
    pub dropout: Dropout,
}

/// Runs a method with the most features that divide a head and fit in registers.
macro_rules! in_pieces {
    ($heads:ident.$method:ident($($argument:expr),*)) => {
        match $heads.width {
            width if width % 8 == 0 => with_simd!($heads.isa, |simd| $heads.$method::<_, 8>(simd, $($argument),*)),
            width if width % 5 == 0 => with_simd!($heads.isa, |simd| $heads.$method::<_, 5>(simd, $($argument),*)),
            _ => with_simd!($heads.isa, |simd| $heads.$method::<_, 1>(simd, $($argument),*)),
        }
    };
}

/// A matrix of [feature, token], with a vector of sequences in each place.
#[derive(Clone, Copy)]
struct Rows<'a, S: Simd> {
    simd: S,
    vectors: &'a [S::f32s],
    step: usize,
}

impl<'a, S: Simd> Rows<'a, S> {
    #[inline(always)]
    fn new(simd: S, values: &'a [f32], step: usize) -> Self {
        Self { simd, vectors: S::as_simd_f32s(values).0, step: step / S::F32_LANES }
    }

    #[inline(always)]
    fn at(self, feature: usize, token: usize) -> Vector<S> {
        Vector(self.simd, self.vectors[feature * self.step + token])
    }

    /// `D` features of one token, times a gain.
    #[inline(always)]
    fn token<const D: usize>(self, first: usize, token: usize, gain: f32) -> [Vector<S>; D] {
        array_of!(own < D => self.at(first + own, token) * gain; splat(self.simd, 0.0))
    }

    #[inline(always)]
    fn rows<const D: usize>(self, first: usize, tokens: usize) -> [&'a [S::f32s]; D] {
        array_of!(own < D => &self.vectors[(first + own) * self.step..][..tokens]; self.vectors)
    }

    /// Adds each token's product with `other` to its place in `sums`, or replaces what is there.
    #[inline(always)]
    fn dots<const D: usize>(self, first: usize, other: [Vector<S>; D], replaces: bool, sums: &mut [S::f32s]) {
        let (simd, rows) = (self.simd, self.rows::<D>(first, sums.len()));
        for (token, total) in sums.iter_mut().enumerate() {
            let mut sum = if replaces { splat(simd, 0.0) } else { Vector(simd, *total) };
            for own in 0..D {
                sum = other[own].mul_add(Vector(simd, rows[own][token]), sum);
            }
            *total = sum.1;
        }
    }

    /// The weighted sum of the tokens.
    #[inline(always)]
    fn mix<const D: usize>(self, first: usize, weights: &[S::f32s]) -> [Vector<S>; D] {
        let (simd, rows, mut sums) =
            (self.simd, self.rows::<D>(first, weights.len()), [splat(self.simd, 0.0); D]);
        for (token, &weight) in weights.iter().enumerate() {
            for own in 0..D {
                sums[own] = Vector(simd, weight).mul_add(Vector(simd, rows[own][token]), sums[own]);
            }
        }
        sums
    }
}

impl Heads {
    /// From the queries, keys and values in `projected` to `mixed`. `softmax` gets each query's highest score and the
    /// inverse of its sum.
    pub fn forward(self, group: usize, projected: &[f32], mixed: &mut [f32], softmax: &mut [f32]) {
        in_pieces!(self.forward_with(group, projected, mixed, softmax))
    }

    /// From the three that [`Self::forward`] saw and the gradient of `mixed` to that of `projected`.
    pub fn backward(self, group: usize, kept: [&[f32]; 3], by_mixed: &[f32], by_projected: &mut [f32]) {
        in_pieces!(self.backward_with(group, kept, by_mixed, by_projected))
    }

    fn scale(self) -> f32 {
        (self.width as f32).sqrt().recip()
    }

    /// The mask's index for each lane's first key.
    #[inline(always)]
    fn first_indices<S: Simd>(self, simd: S, group: usize, head: usize, query: usize) -> S::u32s {
        let first = ((group * S::F32_LANES * self.count + head) * self.tokens + query) * self.tokens;
        counting(simd, first, self.count * self.tokens * self.tokens)
    }

    /// Fills `scores` with one query's, in units of ln 2.
    #[inline(always)]
    fn score<S: Simd, const D: usize>(
        self,
        projected: Rows<S>,
        head: usize,
        query: usize,
        scores: &mut [S::f32s],
    ) {
        for piece in (0..self.width).step_by(D) {
            let first = head * self.width + piece;
            projected.dots(
                self.count * self.width + first,
                projected.token::<D>(first, query, self.scale() * LOG2_E),
                piece == 0,
                scores,
            );
        }
    }

    #[inline(always)]
    fn forward_with<S: Simd, const D: usize>(
        self,
        simd: S,
        group: usize,
        projected: &[f32],
        mixed: &mut [f32],
        softmax: &mut [f32],
    ) {
        let (projected, zero, all) =
            (Rows::new(simd, projected, self.step), splat(simd, 0.0), self.count * self.width);
        let (mixed, softmax, step) =
            (S::as_mut_simd_f32s(mixed).0, S::as_mut_simd_f32s(softmax).0, projected.step);
        let mut weights = vec![zero.1; self.tokens];
        for head in 0..self.count {
            for query in 0..self.tokens {
                self.score::<S, D>(projected, head, query, &mut weights);
                let (mut highest, mut sum) = (splat(simd, f32::NEG_INFINITY), zero);
                for &score in &weights {
                    highest = highest.max(Vector(simd, score));
                }
                for weight in &mut weights {
                    let value = (Vector(simd, *weight) - highest).exp2();
                    (*weight, sum) = (value.1, sum + value);
                }
                if self.dropout.is_on() {
                    let mut indices = self.first_indices(simd, group, head, query);
                    for weight in &mut weights {
                        *weight = (Vector(simd, *weight) * self.dropout.factors(simd, indices)).1;
                        indices = simd.add_u32s(indices, simd.splat_u32s(1));
                    }
                }
                let gain = splat(simd, 1.0) / sum;
                (softmax[2 * head * step + query], softmax[(2 * head + 1) * step + query]) =
                    (highest.1, gain.1);
                for first in (head * self.width..(head + 1) * self.width).step_by(D) {
                    for (own, value) in projected.mix::<D>(2 * all + first, &weights).into_iter().enumerate()
                    {
                        mixed[(first + own) * step + query] = (value * gain).1;
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn backward_with<S: Simd, const D: usize>(
        self,
        simd: S,
        group: usize,
        kept: [&[f32]; 3],
        by_mixed: &[f32],
        by_projected: &mut [f32],
    ) {
        /// The queries whose rows are added to the keys' and values' gradients together, which saves loads and stores.
        const QUERIES: usize = 4;
        let [projected, mixed, softmax, by_mixed] =
            [kept[0], kept[1], kept[2], by_mixed].map(|it| Rows::new(simd, it, self.step));
        let (zero, all, step, tokens) =
            (splat(simd, 0.0), self.count * self.width, projected.step, self.tokens);
        by_projected[all * self.step..].fill(0.0);
        let by_projected = S::as_mut_simd_f32s(by_projected).0;
        let (mut weights, mut by_scores) = (vec![zero.1; QUERIES * tokens], vec![zero.1; QUERIES * tokens]);
        for head in 0..self.count {
            let features = head * self.width..(head + 1) * self.width;
            for first_query in (0..tokens).step_by(QUERIES) {
                for (query, (weights, by_scores)) in (first_query..tokens)
                    .zip(weights.chunks_exact_mut(tokens).zip(by_scores.chunks_exact_mut(tokens)))
                {
                    self.score::<S, D>(projected, head, query, weights);
                    // The weighted mean of the weights' gradients, which the softmax takes from each.
                    let mut mean = zero;
                    for first in features.clone().step_by(D) {
                        let gradient = by_mixed.token::<D>(first, query, 1.0);
                        projected.dots(2 * all + first, gradient, first == features.start, by_scores);
                        for (own, gradient) in gradient.into_iter().enumerate() {
                            mean = gradient.mul_add(mixed.at(first + own, query), mean);
                        }
                    }
                    let (highest, gain) = (softmax.at(2 * head, query), softmax.at(2 * head + 1, query));
                    let mut indices = self.first_indices(simd, group, head, query);
                    for (weight, by_score) in weights.iter_mut().zip(by_scores.iter_mut()) {
                        let whole = (Vector(simd, *weight) - highest).exp2() * gain;
                        let left = whole * self.dropout.factors(simd, indices);
                        (*weight, *by_score) = (left.1, (left * Vector(simd, *by_score) - whole * mean).1);
                        indices = simd.add_u32s(indices, simd.splat_u32s(1));
                    }
                    for first in features.clone().step_by(D) {
                        for (own, value) in projected.mix::<D>(all + first, by_scores).into_iter().enumerate()
                        {
                            by_projected[(first + own) * step + query] = (value * self.scale()).1;
                        }
                    }
                }
                for (part, rows, source, gain) in
                    [(1, &by_scores, projected, self.scale()), (2, &weights, by_mixed, 1.0)]
                {
                    let rows = array_of!(own < QUERIES => &rows[own * tokens..][..tokens]; &rows[..]);
                    for feature in features.clone() {
                        // The rows past the last query hold earlier ones, which count for nothing.
                        let factors = array_of!(own < QUERIES => if first_query + own < tokens { source.at(feature, first_query + own) * gain } else { zero }; zero);
                        for (token, total) in
                            by_projected[(part * all + feature) * step..][..tokens].iter_mut().enumerate()
                        {
                            let mut sum = Vector(simd, *total);
                            for own in 0..QUERIES {
                                sum = factors[own].mul_add(Vector(simd, rows[own][token]), sum);
                            }
                            *total = sum.1;
                        }
                    }
                }
            }
        }
    }
}
