//! Checking another device against the processor.

use burn::tensor::Device;
use ndarray::{Array4, ArrayView3};
use seldgen_core::seed::Seed;
use seldgen_core::{Error, Result, simd};
use seldgen_kernels::Kernels;

use crate::device::{to_device, to_host};
use crate::network::{Design, Network};
use crate::parameters::{List, Weights};

/// Of a parameter's gradient. GPUs that multiply with ten bits stay far below it.
const MAX_RELATIVE_ERROR: f64 = 0.1;
/// Of the whole gradient, for the parameters whose own is only rounding.
const NEGLIGIBLE_SHARE: f64 = 1e-3;

impl Network {
    /// Refuses a device whose gradient for a batch is not the processor's. A driver can cut a long sum short without
    /// any error, and a run would then merely learn badly.
    pub fn cross_check(
        &self,
        device: &Device,
        weights: &Weights,
        features: &Array4<f32>,
        targets: ArrayView3<f32>,
    ) -> Result<()> {
        // Each device draws its own masks.
        let network = Self::new(Design {
            architecture: self.design().architecture.without_dropout(),
            ..self.design()
        })?;
        let [theirs, ours] = [device, &Device::flex()].map(|device| {
            let weights = weights.map(|values| to_device(values, device));
            to_host(
                &network
                    .gradient(Kernels::for_device(device), &weights, features.clone(), targets, Seed::new(0))
                    .values,
            )
        });
        network.compare(&theirs, &ours)
    }

    fn compare(&self, theirs: &[f32], ours: &[f32]) -> Result<()> {
        let errors: Vec<f32> = theirs.iter().zip(ours).map(|(theirs, ours)| theirs - ours).collect();
        let negligible = NEGLIGIBLE_SHARE * simd::energy(ours).sqrt();
        for parameter in self.parameters().iter().filter(|it| it.list == List::Trained) {
            let [error, size] =
                [&errors[..], ours].map(|all| simd::energy(&all[parameter.range.clone()]).sqrt());
            if size.is_finite() && (error.is_nan() || error > MAX_RELATIVE_ERROR * size + negligible) {
                return Err(Error::Mismatch(format!(
                    "the device computes a wrong gradient for {}: it is {:.0} % off the processor's. Use another device or driver",
                    parameter.name,
                    100.0 * error / size
                )));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use seldgen_features::{Form, Kind, Targets};

    use super::*;
    use crate::{Architecture, Divided};

    #[test]
    fn rounding_passes_and_one_wrong_parameter_is_named() {
        let (architecture, targets) =
            (Architecture::Divided(Divided::default()), Targets { form: Form::Accdoa, classes: 2 });
        let network = Network::new(Design { architecture, features: Kind::LogmelIv, targets }).unwrap();
        let ours = network.first_weights(Seed::new(0)).trained;
        let mut theirs: Vec<f32> = ours.iter().map(|value| 1.01 * value + 1e-5).collect();
        assert!(network.compare(&theirs, &ours).is_ok());
        for factor in [0.7, f32::NAN] {
            simd::scale(&mut theirs[network.parameters()[0].range.clone()], factor);
            assert!(network.compare(&theirs, &ours).unwrap_err().to_string().contains("0.0.conv.weight"));
        }
    }
}
