//! The 3×3 convolution of each channel alone.

use burn::tensor::Tensor;
use pulp::Simd;
use rayon::prelude::*;

use super::bridge;
use super::linear::split_gradients;
use super::matmul::{reversed_taps, transposed};
use super::simd::{Isa, splat};
use super::tasks::sum_in_order;
use super::values::Values;
use crate::operands::Affine;

pub fn depthwise(isa: Isa, x: Tensor<4>, conv: Affine<4>) -> Tensor<4> {
    bridge::run([x.into(), conv.weight.into(), conv.bias.into()], |[x, weight, bias], _| {
        let [_, times, bins, channels] = x.dims();
        let (frame_len, example_len) = (bins * channels, times * bins * channels);
        let (mut y, taps, outside) =
            (Values::unwritten(x.shape()), transposed(&weight, 9), vec![0.0; frame_len]);
        y.par_chunks_mut(example_len).zip(x.par_chunks(example_len)).for_each(|(y, x)| {
            let bias = &bias[..];
            with_simd!(isa, |simd| for (time, y) in y.chunks_exact_mut(frame_len).enumerate() {
                convolve(simd, frames_around(x, time, &outside), &taps, bias, y);
            });
        });
        (y, move |dy: Values| {
            let (mut dx, reversed) = (Values::unwritten(x.shape()), reversed_taps(&weight));
            let tasks =
                dx.par_chunks_mut(example_len).zip(x.par_chunks(example_len)).zip(dy.par_chunks(example_len));
            let mut sums = sum_in_order(tasks.map(|((dx, x), dy)| {
                let mut sums = vec![0.0; 10 * channels];
                with_simd!(isa, |simd| for (time, dx) in dx.chunks_exact_mut(frame_len).enumerate() {
                    let around = frames_around(dy, time, &outside);
                    convolve(simd, around, &reversed, &outside[..channels], dx);
                    add_gradients(simd, frames_around(x, time, &outside), around[1], &mut sums);
                });
                sums
            }));
            let by_channel = transposed(&sums[..9 * channels], channels);
            sums[..9 * channels].copy_from_slice(&by_channel);
            let [by_weight, by_bias] = split_gradients(&sums, weight.shape());
            [Some(dx), by_weight, by_bias]
        })
    })
}

/// An example's frames before, at and after a time.
#[inline(always)]
fn frames_around<'a>(example: &'a [f32], time: usize, outside: &'a [f32]) -> [&'a [f32]; 3] {
    [time.wrapping_sub(1), time, time + 1]
        .map(|time| example.chunks_exact(outside.len()).nth(time).unwrap_or(outside))
}

/// One frame of output, with taps of [tap, channel]. Each input is loaded once, and added to three outputs.
#[inline(always)]
fn convolve<S: Simd>(simd: S, frames: [&[f32]; 3], taps: &[f32], bias: &[f32], y: &mut [f32]) {
    let (channels, zero) = (bias.len(), splat(simd, 0.0));
    for_spans!(span in simd, channels => {
        let taps = array_of!(tap < 9 => span.after(tap * channels).load(taps); zero);
        // The sums for the bins after, at and before the input's.
        let mut sums = [span.load(bias); 3];
        for bin in (0..y.len()).step_by(channels) {
            sums = [span.load(bias), sums[0], sums[1]];
            for (row, frame) in frames.into_iter().enumerate() {
                let value = span.after(bin).load(frame);
                sums = array_of!(column < 3 => value.mul_add(taps[3 * row + column], sums[column]); zero);
            }
            if bin > 0 {
                span.after(bin - channels).store(y, sums[2]);
            }
        }
        span.after(y.len() - channels).store(y, sums[1]);
    });
}

/// Adds what one frame gives to the gradients of the nine taps and the bias, each a row of channels.
#[inline(always)]
fn add_gradients<S: Simd>(simd: S, frames: [&[f32]; 3], dy: &[f32], totals: &mut [f32]) {
    let (channels, zero) = (totals.len() / 10, splat(simd, 0.0));
    for_spans!(span in simd, channels => {
        // The gradients of the bins after, at and before the input's.
        let (mut gradients, mut sums) = ([span.load(dy), zero, zero], [zero; 10]);
        for bin in (0..dy.len()).step_by(channels) {
            let next = if bin + channels < dy.len() { span.after(bin + channels).load(dy) } else { zero };
            gradients = [next, gradients[0], gradients[1]];
            for (row, frame) in frames.into_iter().enumerate() {
                let value = span.after(bin).load(frame);
                for column in 0..3 {
                    sums[3 * row + column] = value.mul_add(gradients[column], sums[3 * row + column]);
                }
            }
            sums[9] = sums[9] + gradients[1];
        }
        for (row, sum) in sums.into_iter().enumerate() {
            span.after(row * channels).add_to(totals, sum);
        }
    });
}
