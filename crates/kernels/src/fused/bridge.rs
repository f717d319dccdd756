//! A kernel and its backward pass as one node of Burn's graph.

use std::fmt;

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops};
use burn::backend::flex::FlexTensor;
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, Flex};
use burn::tensor::Tensor;

use super::values::Values;

type Node = FloatTensor<Autodiff<Flex>>;

/// A tensor of any rank.
pub enum Input {
    Constant(FlexTensor),
    Tracked(Node),
}

impl<const D: usize> From<Tensor<D>> for Input {
    fn from(tensor: Tensor<D>) -> Self {
        const CHECKED: &str = "kernels are chosen only for the CPU backend";
        if tensor.is_tracked() {
            Self::Tracked(tensor.try_into_primitive::<Autodiff<Flex>>().expect(CHECKED))
        } else {
            Self::Constant(tensor.without_autodiff().try_into_primitive::<Flex>().expect(CHECKED))
        }
    }
}

/// From the output's gradient to each input's. An input that only fills a place, or is not tracked, may have none.
struct Reverse<const N: usize>(Box<dyn FnOnce(Values) -> [Option<Values>; N] + Send>);

impl<const N: usize> fmt::Debug for Reverse<N> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a fused kernel")
    }
}

impl<const N: usize> Backward<Flex, N> for Reverse<N> {
    type State = ();

    fn backward(self, ops: Ops<(), N>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let by_input = self.0(gradients.consume::<Flex>(&ops.node).into());
        for (parent, gradient) in ops.parents.into_iter().zip(by_input) {
            if let Some((parent, gradient)) = parent.zip(gradient) {
                gradients.register::<Flex>(parent.id, gradient.into());
            }
        }
    }
}

/// Runs a kernel, which is told whether its backward pass will be needed, and gives that with its output.
pub fn run<const D: usize, const N: usize, B>(
    inputs: [Input; N],
    kernel: impl FnOnce([Values; N], bool) -> (Values, B),
) -> Tensor<D>
where
    B: FnOnce(Values) -> [Option<Values>; N] + Send + 'static,
{
    let is_tracked = inputs.iter().any(|input| matches!(input, Input::Tracked(_)));
    let mut guards = Vec::new();
    let values = inputs.map(|input| {
        let node = match input {
            Input::Constant(tensor) if !is_tracked => return tensor.into(),
            Input::Constant(tensor) => Node::new(tensor),
            Input::Tracked(node) => node,
        };
        let (tensor, guard) = node.into_parts();
        guards.push(guard);
        tensor.into()
    });
    let (output, backward) = kernel(values, is_tracked);
    match guards.try_into() {
        Ok(guards) => {
            let step = Reverse(Box::new(backward)).prepare::<NoCheckpointing>(guards).compute_bound();
            Tensor::from_primitive::<Autodiff<Flex>>(step.stateless(output.into()))
        }
        Err(_none) => constant(output),
    }
}

/// Values as a tensor that no gradient flows through.
pub fn constant<const D: usize>(values: Values) -> Tensor<D> {
    Tensor::from_primitive::<Flex>(values.into())
}

/// The reverse of [`constant`].
pub fn values_of<const D: usize>(tensor: Tensor<D>) -> Values {
    match tensor.into() {
        Input::Constant(tensor) => tensor.into(),
        Input::Tracked(node) => node.into_primitive().into(),
    }
}
