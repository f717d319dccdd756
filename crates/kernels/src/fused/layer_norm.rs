//! `LN(dropout(x + residual))`, a row at a time.

use burn::tensor::Tensor;
use pulp::Simd;
use rayon::prelude::*;

use super::bridge;
use super::linear::split_gradients;
use super::simd::{Isa, splat};
use super::tasks::{items_per_task, optional_chunks, sum_in_order};
use super::values::{Values, unwritten};
use crate::dropout::Dropout;
use crate::operands::{Affine, NORM_EPSILON};

pub fn layer_norm<const D: usize>(
    isa: Isa,
    x: Tensor<D>,
    residual: Option<Tensor<D>>,
    dropout: Dropout,
    norm: Affine<1>,
) -> Tensor<D> {
    let (has_residual, residual) = (residual.is_some(), residual.unwrap_or_else(|| x.clone()));
    bridge::run(
        [x.into(), residual.into(), norm.weight.into(), norm.bias.into()],
        |[x, residual, weight, bias], is_tracked| {
            let (len, rows) = (weight.len(), x.len() / weight.len());
            let (mut y, task_rows) = (Values::unwritten(x.shape()), items_per_task(rows, len));
            let (mut normalised, mut scales) = (is_tracked.then(|| unwritten(x.len())), vec![0.0; rows]);
            let kept = optional_chunks(normalised.as_deref_mut(), task_rows * len, rows.div_ceil(task_rows));
            let sum = Sum { x: &x, residual: has_residual.then_some(&residual), dropout };
            y.par_chunks_mut(task_rows * len)
                .zip(scales.par_chunks_mut(task_rows))
                .zip(kept)
                .enumerate()
                .for_each(|(task, ((y, scales), mut kept))| {
                    let (weight, bias) = (&weight[..], &bias[..]);
                    with_simd!(isa, |simd| for (row, (y, scale)) in
                        y.chunks_exact_mut(len).zip(scales).enumerate()
                    {
                        *scale = sum.centre(simd, (task * task_rows + row) * len, y);
                        for_spans!(span in simd, len => {
                            let value = span.load(y) * *scale;
                            if let Some(kept) = &mut kept {
                                span.after(row * len).store(kept, value);
                            }
                            span.store(y, value.mul_add(span.load(weight), span.load(bias)));
                        });
                    });
                });
            (y, move |dy: Values| {
                // Each normalised value is read for the last time as its gradient is written over it.
                let mut dx = normalised.expect("it was kept");
                let tasks = dx
                    .par_chunks_mut(task_rows * len)
                    .zip(dy.par_chunks(task_rows * len))
                    .zip(scales.par_chunks(task_rows));
                let sums = sum_in_order(tasks.enumerate().map(|(task, ((dx, dy), scales))| {
                let (mut sums, weight) = (vec![0.0; 2 * len], &weight[..]);
                with_simd!(isa, |simd| for (row, (dx, dy)) in dx.chunks_exact_mut(len).zip(dy.chunks_exact(len)).enumerate() {
                    let [mean, slope] = gradient_means(simd, dx, dy, weight, &mut sums);
                    for_spans!(span in simd, len => {
                        let own = (span.load(dy) * span.load(weight) - mean).plus(-slope, span.load(dx)) * scales[row];
                        span.store(dx, dropout.on(span.after((task * task_rows + row) * len), own));
                    });
                });
                sums
            }));
                let (dx, [by_weight, by_bias]) =
                    (Values::new(dx, dy.shape()), split_gradients(&sums, &[len]));
                [Some(dx.clone()), has_residual.then_some(dx), by_weight, by_bias]
            })
        },
    )
}

/// What is normalised.
#[derive(Clone, Copy)]
struct Sum<'a> {
    x: &'a [f32],
    residual: Option<&'a [f32]>,
    dropout: Dropout,
}

impl Sum<'_> {
    /// Fills `row` with the values from `first` on, less their mean, and gives the inverse of their deviation.
    #[inline(always)]
    fn centre<S: Simd>(self, simd: S, first: usize, row: &mut [f32]) -> f32 {
        let (mut sum, mut squares) = (splat(simd, 0.0), splat(simd, 0.0));
        for_spans!(span in simd, row.len() => {
            let (place, x) = (span.after(first), span.after(first).load(self.x));
            let value = self.dropout.on(place, if let Some(residual) = self.residual { x + place.load(residual) } else { x });
            span.store(row, value);
            sum = sum + value;
        });
        let mean = sum.sum() / row.len() as f32;
        for_spans!(span in simd, row.len() => {
            span.store(row, span.load(row) - mean);
            // Loaded again, so that the lanes past the row's end are 0.
            squares = span.load(row).mul_add(span.load(row), squares);
        });
        (squares.sum() / row.len() as f32 + NORM_EPSILON).sqrt().recip()
    }
}

/// The means of the normalised values' gradient, and of its product with them. Adds to the weight's and the bias's.
#[inline(always)]
fn gradient_means<S: Simd>(
    simd: S,
    normalised: &[f32],
    dy: &[f32],
    weight: &[f32],
    sums: &mut [f32],
) -> [f32; 2] {
    let (len, mut plain, mut product) = (weight.len(), splat(simd, 0.0), splat(simd, 0.0));
    for_spans!(span in simd, len => {
        let (gradient, by_weight) = (span.load(dy), span.load(dy) * span.load(normalised));
        span.add_to(sums, by_weight);
        span.after(len).add_to(sums, gradient);
        (plain, product) = (gradient.mul_add(span.load(weight), plain), by_weight.mul_add(span.load(weight), product));
    });
    [plain.sum() / len as f32, product.sum() / len as f32]
}
