//! Tensors of Burn's CPU backend as slices.
#![expect(
    unsafe_code,
    reason = "zeroing an output that vectors are about to fill costs a whole pass over memory"
)]

use std::ops::{Deref, DerefMut};

use burn::backend::flex::FlexTensor;
use burn::tensor::{Shape, TensorData};

/// A contiguous tensor of f32. Clones share their memory until one is written to.
#[derive(Clone)]
pub struct Values(FlexTensor);

/// Room for values that will all be written before any is read.
#[expect(clippy::uninit_vec)]
pub fn unwritten(len: usize) -> Vec<f32> {
    let mut values = Vec::with_capacity(len);
    // SAFETY: the room is there, f32 needs no dropping, and each kernel writes a value before it reads it.
    unsafe { values.set_len(len) };
    values
}

impl Values {
    pub fn new(values: Vec<f32>, shape: &[usize]) -> Self {
        Self(FlexTensor::from_data(TensorData::new(values, Shape::from(shape.to_vec()))))
    }

    pub fn list(values: Vec<f32>) -> Self {
        let len = values.len();
        Self::new(values, &[len])
    }

    /// See [`unwritten`].
    pub fn unwritten(shape: &[usize]) -> Self {
        Self::new(unwritten(shape.iter().product()), shape)
    }

    pub fn shape(&self) -> &[usize] {
        self.0.layout().shape()
    }

    pub fn dims<const D: usize>(&self) -> [usize; D] {
        self.shape().try_into().expect("the rank is the operation's")
    }
}

impl From<FlexTensor> for Values {
    fn from(tensor: FlexTensor) -> Self {
        Self(if tensor.as_slice::<f32>().is_some() { tensor } else { tensor.to_contiguous() })
    }
}

impl From<Values> for FlexTensor {
    fn from(values: Values) -> Self {
        values.0
    }
}

impl Deref for Values {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        self.0.as_slice().expect("it is contiguous")
    }
}

impl DerefMut for Values {
    fn deref_mut(&mut self) -> &mut [f32] {
        if !self.0.is_unique() {
            *self = Self::new(self.to_vec(), self.shape());
        }
        let (start, end) = self.0.layout().contiguous_offsets().expect("it is contiguous");
        &mut self.0.storage_mut()[start..end]
    }
}
