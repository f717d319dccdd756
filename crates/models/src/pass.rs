//! What one run through a network reads and collects.

use burn::tensor::Tensor;
use seldgen_core::seed::Seed;
use seldgen_kernels::{BatchNorm, Dropout, Kernels, Normalised};

use crate::layers::{Pair, RunningNorm};
use crate::parameters::{List, Parameter, Slot, Weights};

pub(crate) struct Pass<'a> {
    pub kernels: Kernels,
    parameters: &'a [Parameter],
    running: Tensor<1>,
    /// Each parameter's values. In training, the trained ones collect gradients.
    pub tensors: Vec<Tensor<1>>,
    /// In training, the seed of the next dropout.
    seed: Option<Seed>,
    /// In training, the batch's moments at each norm, by their place in the running list.
    pub moments: Vec<(usize, Tensor<1>)>,
}

impl<'a> Pass<'a> {
    /// With a seed, the pass is one of training.
    pub fn new(
        kernels: Kernels,
        parameters: &'a [Parameter],
        weights: &Weights<Tensor<1>>,
        seed: Option<Seed>,
    ) -> Self {
        let tensor = |Parameter { list, range, .. }: &Parameter| {
            let values = weights.list(*list).clone().narrow(0, range.start, range.len());
            if seed.is_some() && *list == List::Trained { values.autodiff().require_grad() } else { values }
        };
        let tensors = parameters.iter().map(tensor).collect();
        Self { kernels, parameters, running: weights.running.clone(), tensors, seed, moments: Vec::new() }
    }

    fn tensor<const D: usize>(&self, Slot(index): Slot) -> Tensor<D> {
        // The trailing axes of a 1×1 convolution are dropped, which makes it a linear layer.
        let shape: [usize; D] = std::array::from_fn(|axis| self.parameters[index].shape[axis]);
        self.tensors[index].clone().reshape(shape)
    }

    pub fn affine<const D: usize>(&self, pair: Pair) -> seldgen_kernels::Affine<D> {
        seldgen_kernels::Affine { weight: self.tensor(pair.weight), bias: self.tensor(pair.bias) }
    }

    pub fn linear<const D: usize>(&self, x: Tensor<D>, layer: Pair) -> Tensor<D> {
        self.kernels.linear(x, self.affine(layer))
    }

    /// A new mask in training, and none otherwise.
    pub fn dropout(&mut self, probability: f64) -> Dropout {
        self.seed = self.seed.map(|seed| seed.at(0));
        self.seed.map_or(Dropout::NONE, |seed| Dropout::new(probability, seed))
    }

    /// Runs an operation that has a batch norm, and keeps the moments that it measures.
    pub fn with_norm(
        &mut self,
        norm: RunningNorm,
        operation: impl FnOnce(Kernels, BatchNorm) -> Normalised,
    ) -> Tensor<4> {
        let means = &self.parameters[norm.means.0].range;
        let running =
            self.seed.is_none().then(|| self.running.clone().narrow(0, means.start, 2 * means.len()));
        let Normalised { output, moments } =
            operation(self.kernels, BatchNorm { affine: self.affine(norm.affine), running });
        self.moments.extend(moments.map(|moments| (means.start, moments)));
        output
    }
}
