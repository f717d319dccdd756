//! Where a network runs, and moving values there and back.

use std::fmt;
use std::str::FromStr;

use burn::tensor::{Device, Tensor, TensorData};
use ndarray::{Array, Array3, Dimension};
use seldgen_core::{Error, Result};

/// A device as users name it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DeviceName {
    /// The processor, without any system library.
    #[default]
    Cpu,
    /// The processor, through LibTorch.
    TchCpu,
    /// An NVIDIA GPU, through LibTorch.
    TchCuda(usize),
    /// The system's default GPU, through Vulkan, Metal or DirectX.
    Wgpu,
    /// An NVIDIA GPU, through Burn's own kernels.
    Cuda(usize),
}

impl FromStr for DeviceName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.to_lowercase();
        let (kind, index) = text.split_once(':').map_or((&*text, None), |(kind, index)| (kind, Some(index)));
        match (kind, index.map(str::parse).transpose()) {
            ("cpu", Ok(None)) => Ok(Self::Cpu),
            ("tch-cpu", Ok(None)) => Ok(Self::TchCpu),
            ("wgpu", Ok(None)) => Ok(Self::Wgpu),
            ("tch-cuda", Ok(index)) => Ok(Self::TchCuda(index.unwrap_or(0))),
            ("cuda", Ok(index)) => Ok(Self::Cuda(index.unwrap_or(0))),
            _ => Err("expected cpu, tch-cpu, tch-cuda:N, wgpu or cuda:N".into()),
        }
    }
}

impl fmt::Display for DeviceName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cpu => write!(out, "cpu"),
            Self::TchCpu => write!(out, "tch-cpu"),
            Self::TchCuda(index) => write!(out, "tch-cuda:{index}"),
            Self::Wgpu => write!(out, "wgpu"),
            Self::Cuda(index) => write!(out, "cuda:{index}"),
        }
    }
}

impl DeviceName {
    /// The device, once it has computed something.
    pub fn open(self) -> Result<Device> {
        #[cfg_attr(feature = "tch", expect(deprecated, reason = "it is Burn's only way to cuDNN"))]
        let connect = || match self {
            Self::Cpu => Ok(Device::flex()),
            #[cfg(feature = "tch")]
            Self::TchCpu => Ok(Device::libtorch()),
            #[cfg(feature = "tch")]
            Self::TchCuda(index) => Ok(Device::libtorch_cuda(index)),
            #[cfg(not(feature = "tch"))]
            Self::TchCpu | Self::TchCuda(_) => Err("tch"),
            #[cfg(feature = "wgpu")]
            Self::Wgpu => Ok(Device::wgpu(Default::default())),
            #[cfg(not(feature = "wgpu"))]
            Self::Wgpu => Err("wgpu,autotune"),
            #[cfg(feature = "cuda")]
            Self::Cuda(index) => Ok(Device::cuda(index)),
            #[cfg(not(feature = "cuda"))]
            Self::Cuda(_) => Err("cuda"),
        };
        // Burn reports missing hardware by panicking at the first operation.
        let tried = || connect().inspect(|device| drop(to_host(&(to_device(&[0.0], device) + 1.0))));
        std::panic::catch_unwind(tried)
            .map_err(|_| Error::Mismatch(format!("the device {self} cannot be used on this machine")))?
            .map_err(|feature: &str| {
                Error::Mismatch(format!(
                    "this seldgen was built without the device {self}: build it with `--features {feature}`"
                ))
            })
    }
}

/// Copies values to a device.
pub fn to_device(values: &[f32], device: &Device) -> Tensor<1> {
    Tensor::from_data(TensorData::new(values.to_vec(), [values.len()]), device)
}

/// Copies a tensor's values from its device, with the last axis varying fastest.
pub fn to_host<const D: usize>(tensor: &Tensor<D>) -> Vec<f32> {
    tensor.to_data().try_into_vec().expect("tensors are f32")
}

pub(crate) fn array_to_device<const D: usize>(
    array: Array<f32, impl Dimension>,
    device: &Device,
) -> Tensor<D> {
    let (shape, count) = (array.shape().to_vec(), array.len());
    // Flattening copies only what is not in order. An array that was sliced in place keeps what was cut off.
    let (mut values, first) = array.into_flat().into_raw_vec_and_offset();
    values.drain(..first.unwrap_or(0));
    values.truncate(count);
    Tensor::from_data(TensorData::new(values, shape), device)
}

pub(crate) fn array_to_host(tensor: Tensor<3>) -> Array3<f32> {
    Array3::from_shape_vec(tensor.dims(), to_host(&tensor)).expect("the shape is the tensor's")
}
