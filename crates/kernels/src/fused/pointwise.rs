//! Operations on each value alone.

use burn::tensor::Tensor;
use rayon::prelude::*;

use super::bridge;
use super::simd::{Isa, splat};
use super::tasks::items_per_task;
use super::values::Values;
use crate::dropout::Dropout;
use crate::operands::{AdamState, AdamStep};

/// Values of `$like`'s shape, with `$value` at each `$span` of the whole.
macro_rules! each_value {
    ($isa:expr, $like:expr, |$span:ident| $value:expr) => {{
        let (mut all, task_len) = (Values::unwritten($like.shape()), items_per_task($like.len(), 1));
        all.par_chunks_mut(task_len).enumerate().for_each(|(task, out)| {
            with_simd!($isa, |simd| for_spans!(own in simd, out.len() => {
                let $span = own.after(task * task_len);
                own.store(out, $value);
            }))
        });
        all
    }};
}

pub fn tanh<const D: usize>(isa: Isa, x: Tensor<D>) -> Tensor<D> {
    bridge::run([x.into()], |[x], _| {
        let inputs = &x[..];
        let y = each_value!(isa, x, |span| span.load(inputs).tanh());
        (y.clone(), move |dy: Values| {
            let (outputs, gradients) = (&y[..], &dy[..]);
            [Some(each_value!(isa, y, |span| span.load(gradients)
                * (splat(span.simd, 1.0) - span.load(outputs) * span.load(outputs))))]
        })
    })
}

pub fn dropout<const D: usize>(isa: Isa, x: Tensor<D>, dropout: Dropout) -> Tensor<D> {
    let masked = move |all: Values| {
        let values = &all[..];
        each_value!(isa, all, |span| dropout.on(span, span.load(values)))
    };
    if dropout.is_on() {
        bridge::run([x.into()], |[x], _| (masked(x), move |dy| [Some(masked(dy))]))
    } else {
        x
    }
}

pub fn adam(isa: Isa, state: AdamState, gradient: Tensor<1>, step: AdamStep) -> AdamState {
    let [old, old_mean, old_square, gradient] =
        [state.parameters, state.mean, state.square, gradient].map(bridge::values_of);
    let [(mean_kept, mean_new), (square_kept, square_new)] =
        AdamStep::DECAYS.map(|decay| (decay as f32, (1.0 - decay) as f32));
    let (parameters, means, squares, gradient) = (&old[..], &old_mean[..], &old_square[..], &gradient[..]);
    let mean =
        each_value!(isa, old, |span| (span.load(means) * mean_kept).plus(mean_new, span.load(gradient)));
    let square = each_value!(isa, old, |span| (span.load(squares) * square_kept)
        .plus(square_new, span.load(gradient) * span.load(gradient)));
    let (means, squares) = (&mean[..], &square[..]);
    let parameters = each_value!(isa, old, |span| {
        let root = span.load(squares).sqrt() * step.root_gain + AdamStep::EPSILON;
        span.load(parameters).plus(-step.size, span.load(means) / root)
    });
    let [parameters, mean, square] = [parameters, mean, square].map(bridge::constant);
    AdamState { parameters, mean, square }
}
