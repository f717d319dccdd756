//! The operations that seldgen's networks are made of, on activations of [example, time, bin, channel].
//!
//! Each is a method of [`Kernels`], and is defined once in Burn's tensor operations. Weights have PyTorch's layouts.

mod dropout;
mod operands;
mod plain;

use burn::tensor::{Device, Tensor};

pub use dropout::Dropout;
pub use operands::{AdamState, Affine, Attention, BatchNorm, Normalised, Sequences, Surround};

/// A way of running the operations.
#[derive(Clone, Copy, Debug)]
pub struct Kernels;

impl Kernels {
    /// The fastest way on a device.
    pub fn for_device(_device: &Device) -> Self {
        Self
    }

    /// A linear layer along the last axis, with a weight of [out, in].
    pub fn linear<const D: usize>(self, x: Tensor<D>, layer: Affine<2>) -> Tensor<D> {
        plain::linear(x, layer)
    }

    /// A 3×3 convolution with zero padding, batch norm, ReLU, max-pooling by [time, bin], and dropout of whole
    /// channels. The weight is [out, in, 3, 3].
    pub fn conv_block(
        self,
        x: Tensor<4>,
        conv: Affine<4>,
        norm: BatchNorm,
        pool: [usize; 2],
        dropout: Dropout,
    ) -> Normalised {
        plain::conv_block(x, conv, norm, pool, dropout)
    }

    /// A 3×3 convolution of each channel alone, with zero padding. The weight is [channel, 1, 3, 3].
    pub fn depthwise(self, x: Tensor<4>, conv: Affine<4>) -> Tensor<4> {
        plain::depthwise(x, conv)
    }

    /// Batch norm, with what surrounds it.
    pub fn batch_norm(self, x: Tensor<4>, norm: BatchNorm, surround: Surround) -> Normalised {
        plain::batch_norm(x, norm, surround)
    }

    /// `LN(dropout(x + residual))`, over as many of the last values as the norm has weights.
    pub fn layer_norm<const D: usize>(
        self,
        x: Tensor<D>,
        residual: Option<Tensor<D>>,
        dropout: Dropout,
        norm: Affine<1>,
    ) -> Tensor<D> {
        plain::layer_norm(x, residual, dropout, norm)
    }

    /// Multi-head self-attention with its projections. Each result lies where its token did.
    pub fn attention<const D: usize>(
        self,
        x: Tensor<D>,
        sequences: Sequences,
        layer: Attention,
    ) -> Tensor<D> {
        plain::attention(x, sequences, layer)
    }

    /// The states of one direction of a GRU, from the input's share of the gates: [example, time, r z n].
    pub fn gru(self, gates: Tensor<3>, recurrent: Affine<2>, is_reversed: bool) -> Tensor<3> {
        plain::gru(gates, recurrent, is_reversed)
    }

    /// The hyperbolic tangent.
    pub fn tanh<const D: usize>(self, x: Tensor<D>) -> Tensor<D> {
        x.tanh()
    }

    /// Dropout of single values.
    pub fn dropout<const D: usize>(self, x: Tensor<D>, dropout: Dropout) -> Tensor<D> {
        dropout.apply(x)
    }

    /// One step of Adam, with PyTorch's defaults. Steps count from 1.
    pub fn adam(self, state: AdamState, gradient: Tensor<1>, rate: f64, step: u64) -> AdamState {
        plain::adam(state, gradient, operands::AdamStep::new(rate, step))
    }
}
