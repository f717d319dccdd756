//! The operations that seldgen's networks are made of, on activations of [example, time, bin, channel].
//!
//! Each is a method of [`Kernels`], and is defined once in Burn's tensor operations. That definition
//! runs on every device, and is what the fused kernels of the `cpu` device are tested against. Weights have PyTorch's
//! layouts.

mod dropout;
mod fused;
mod operands;
mod plain;
#[cfg(test)]
mod tests;

use burn::tensor::{Device, Tensor};

pub use dropout::Dropout;
use fused::Isa;
pub use operands::{AdamState, Affine, Attention, BatchNorm, Normalised, Sequences, Surround};

/// A way of running the operations: as fused kernels for one instruction set, or by their plain definitions.
#[derive(Clone, Copy, Debug)]
pub struct Kernels(Option<Isa>);

/// Calls an operation's kernel, or else its plain definition.
macro_rules! either {
    ($isa:expr, $module:ident::$operation:ident($($argument:expr),*)) => {
        match $isa {
            Some(isa) => fused::$module::$operation(isa, $($argument),*),
            None => plain::$operation($($argument),*),
        }
    };
}

impl Kernels {
    /// The ways that the `cpu` device has on this processor, the fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        Isa::available().map(Some).chain([None]).map(Self)
    }

    /// The fastest way on a device, unless the variable `SELDGEN_KERNELS` has the [name](Self::name) of another.
    pub fn for_device(device: &Device) -> Self {
        let wanted = std::env::var("SELDGEN_KERNELS").unwrap_or_default();
        let chosen = Self::available().find(|it| it.name() == wanted).or(Self::available().next());
        chosen.filter(|_| dropout::is_flex(device)).unwrap_or(Self(None))
    }

    /// Whether these are the processor's fused kernels.
    pub fn are_fused(self) -> bool {
        self.0.is_some()
    }

    /// `avx512`, `avx2`, `neon` or `plain`.
    pub fn name(self) -> &'static str {
        self.0.map_or("plain", Isa::name)
    }

    /// The kernels' backward pass is that of a batch's own moments.
    fn for_norm(self, norm: &BatchNorm, is_tracked: bool) -> Option<Isa> {
        self.0.filter(|_| norm.running.is_none() || !(is_tracked || norm.affine.weight.is_tracked()))
    }

    /// A linear layer along the last axis, with a weight of [out, in].
    pub fn linear<const D: usize>(self, x: Tensor<D>, layer: Affine<2>) -> Tensor<D> {
        either!(self.0, linear::linear(x, layer))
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
        either!(
            self.for_norm(&norm, x.is_tracked() || conv.weight.is_tracked()),
            conv_block::conv_block(x, conv, norm, pool, dropout)
        )
    }

    /// A 3×3 convolution of each channel alone, with zero padding. The weight is [channel, 1, 3, 3].
    pub fn depthwise(self, x: Tensor<4>, conv: Affine<4>) -> Tensor<4> {
        either!(self.0, depthwise::depthwise(x, conv))
    }

    /// Batch norm, with what surrounds it.
    pub fn batch_norm(self, x: Tensor<4>, norm: BatchNorm, surround: Surround) -> Normalised {
        either!(self.for_norm(&norm, x.is_tracked()), batch_norm::batch_norm(x, norm, surround))
    }

    /// `LN(dropout(x + residual))`, over as many of the last values as the norm has weights.
    pub fn layer_norm<const D: usize>(
        self,
        x: Tensor<D>,
        residual: Option<Tensor<D>>,
        dropout: Dropout,
        norm: Affine<1>,
    ) -> Tensor<D> {
        either!(self.0, layer_norm::layer_norm(x, residual, dropout, norm))
    }

    /// Multi-head self-attention with its projections. Each result lies where its token did.
    pub fn attention<const D: usize>(
        self,
        x: Tensor<D>,
        sequences: Sequences,
        layer: Attention,
    ) -> Tensor<D> {
        either!(self.0, attention::attention(x, sequences, layer))
    }

    /// The states of one direction of a GRU, from the input's share of the gates: [example, time, r z n].
    pub fn gru(self, gates: Tensor<3>, recurrent: Affine<2>, is_reversed: bool) -> Tensor<3> {
        either!(self.0, gru::gru(gates, recurrent, is_reversed))
    }

    /// The hyperbolic tangent.
    pub fn tanh<const D: usize>(self, x: Tensor<D>) -> Tensor<D> {
        either!(self.0, pointwise::tanh(x))
    }

    /// Dropout of single values.
    pub fn dropout<const D: usize>(self, x: Tensor<D>, dropout: Dropout) -> Tensor<D> {
        either!(self.0, pointwise::dropout(x, dropout))
    }

    /// One step of Adam, with PyTorch's defaults. Steps count from 1.
    pub fn adam(self, state: AdamState, gradient: Tensor<1>, rate: f64, step: u64) -> AdamState {
        either!(self.0, pointwise::adam(state, gradient, operands::AdamStep::new(rate, step)))
    }
}
