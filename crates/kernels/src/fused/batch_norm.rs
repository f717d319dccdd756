//! `residual + dropout(BN(GELU(x)))` in two passes each way. GELU is computed again in each, which is cheaper than
//! fetching it from memory.

use burn::tensor::Tensor;
use pulp::Simd;
use rayon::prelude::*;

use super::bridge;
use super::moments::{Correction, Scaling, Sums};
use super::simd::{Isa, Vector, splat};
use super::tasks::{items_per_task, sum_in_order};
use super::values::Values;
use crate::dropout::Dropout;
use crate::operands::{BatchNorm, Normalised, Surround};

#[derive(Clone, Copy)]
struct Norm {
    isa: Isa,
    channels: usize,
    task_len: usize,
    has_gelu: bool,
    dropout: Dropout,
}

pub fn batch_norm(
    isa: Isa,
    x: Tensor<4>,
    norm: BatchNorm,
    Surround { has_gelu, dropout, residual }: Surround,
) -> Normalised {
    let (has_residual, running, mut moments) =
        (residual.is_some(), norm.running.map(bridge::values_of), None);
    let residual = residual.unwrap_or_else(|| x.clone());
    let tensors = [x.into(), residual.into(), norm.affine.weight.into(), norm.affine.bias.into()];
    let output = bridge::run(tensors, |[x, residual, weight, bias], _| {
        let (channels, rows) = (weight.len(), x.len() / weight.len());
        let norm =
            Norm { isa, channels, task_len: items_per_task(rows, channels) * channels, has_gelu, dropout };
        let scaling =
            running.map(|running| Scaling::of_moments(&running, &weight, &bias)).unwrap_or_else(|| {
                let (scaling, own) = Scaling::of_batch(&norm.value_sums(&x), rows, &weight, &bias);
                moments = Some(bridge::constant(Values::list(own)));
                scaling
            });
        (norm.apply(&x, &scaling, has_residual.then_some(&residual)), move |dy: Values| {
            let correction = scaling.correction(&norm.gradient_sums(&x, &dy, &scaling));
            let dx = norm.backward(&x, &dy, &scaling, &correction);
            [Some(dx), has_residual.then_some(dy), Some(correction.by_weight), Some(correction.by_bias)]
        })
    });
    Normalised { output, moments }
}

impl Norm {
    /// What is normalised, and its derivative by x.
    #[inline(always)]
    fn activated<S: Simd>(self, x: Vector<S>) -> (Vector<S>, Vector<S>) {
        if self.has_gelu { x.gelu() } else { (x, splat(x.0, 1.0)) }
    }

    fn value_sums(self, x: &[f32]) -> Vec<f64> {
        sum_in_order(x.par_chunks(self.task_len).map(|x| {
            let mut sums = Sums::new(self.channels);
            with_simd!(self.isa, |simd| for row in x.chunks_exact(self.channels) {
                let [values, squares] = sums.for_rows(1);
                for_spans!(span in simd, self.channels => {
                    let (value, _) = self.activated(span.load(row));
                    span.add_to(values, value);
                    span.add_to(squares, value * value);
                });
            });
            sums.totals()
        }))
    }

    fn apply(self, x: &Values, scaling: &Scaling, residual: Option<&[f32]>) -> Values {
        let (mut y, x, gain, shift) =
            (Values::unwritten(x.shape()), &x[..], &scaling.gain[..], &scaling.shift[..]);
        y.par_chunks_mut(self.task_len).enumerate().for_each(|(task, y)| {
            with_simd!(self.isa, |simd| for (row, y) in y.chunks_exact_mut(self.channels).enumerate() {
                for_spans!(span in simd, self.channels => {
                    let place = span.after(task * self.task_len + row * self.channels);
                    let value = self.dropout.on(place, self.activated(place.load(x)).0.mul_add(span.load(gain), span.load(shift)));
                    span.store(y, if let Some(residual) = residual { value + place.load(residual) } else { value });
                });
            });
        });
        y
    }

    fn gradient_sums(self, x: &[f32], dy: &[f32], scaling: &Scaling) -> Vec<f64> {
        sum_in_order(x.par_chunks(self.task_len).enumerate().map(|(task, x)| {
            let (mut sums, mean) = (Sums::new(self.channels), &scaling.mean[..]);
            with_simd!(self.isa, |simd| for (row, x) in x.chunks_exact(self.channels).enumerate() {
                let [plain, centred] = sums.for_rows(1);
                for_spans!(span in simd, self.channels => {
                    let place = span.after(task * self.task_len + row * self.channels);
                    let gradient = self.dropout.on(place, place.load(dy));
                    span.add_to(plain, gradient);
                    span.add_to(centred, gradient * (self.activated(span.load(x)).0 - span.load(mean)));
                });
            });
            sums.totals()
        }))
    }

    fn backward(self, x: &Values, dy: &[f32], scaling: &Scaling, correction: &Correction) -> Values {
        let (mut dx, x) = (Values::unwritten(x.shape()), &x[..]);
        let (gain, slope, offset) = (&scaling.gain[..], &correction.slope[..], &correction.offset[..]);
        dx.par_chunks_mut(self.task_len).enumerate().for_each(|(task, dx)| {
            with_simd!(self.isa, |simd| for (row, dx) in dx.chunks_exact_mut(self.channels).enumerate() {
                for_spans!(span in simd, self.channels => {
                    let place = span.after(task * self.task_len + row * self.channels);
                    let (value, derivative) = self.activated(place.load(x));
                    let shared = value.mul_add(span.load(slope), span.load(offset));
                    span.store(dx, self.dropout.on(place, place.load(dy)).mul_add(span.load(gain), shared) * derivative);
                });
            });
        });
        dx
    }
}
