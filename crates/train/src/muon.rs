//! Muon in the place of Adam, for the weights that are matrices.

use burn::optim::momentum::{MomentumConfig, MomentumState};
use burn::optim::{AdjustLrFn, MuonConfig, MuonState, Optimizer};
use burn::tensor::Tensor;
use seldgen_models::{List, Parameter};

/// Adam's, so that its mean of the gradients serves both.
const MOMENTUM: f64 = 0.9;

/// Where a step starts from, as whole lists.
pub(crate) struct Before {
    /// The parameters, after their weight decay.
    pub parameters: Tensor<1>,
    /// Adam's mean of the earlier gradients.
    pub mean: Tensor<1>,
    pub gradient: Tensor<1>,
}

/// A weight as [output, input], unless it is a vector or filters each channel by itself.
fn as_matrix(parameter: &Parameter) -> Option<[usize; 2]> {
    match parameter.shape[..] {
        [rows, columns, ..] if rows.min(columns) > 1 => Some([rows, parameter.range.len() / rows]),
        _ => None,
    }
}

/// The parameters after a step: Muon's for every matrix but the output layer's, and else those of `by_adam`.
pub(crate) fn step(layout: &[Parameter], before: &Before, by_adam: &Tensor<1>, rate: f64) -> Tensor<1> {
    let muon = MuonConfig::new()
        .with_momentum(MomentumConfig { momentum: MOMENTUM, dampening: 0.0, nesterov: true })
        .with_adjust_lr_fn(AdjustLrFn::MatchRmsAdamW)
        .build();
    let trained = || layout.iter().filter(|it| it.list == List::Trained);
    let output_layer = trained().rfind(|it| as_matrix(it).is_some()).map(|it| &it.name);
    let after = |parameter: &Parameter| {
        let own = |all: &Tensor<1>| all.clone().narrow(0, parameter.range.start, parameter.range.len());
        let Some(shape) = as_matrix(parameter).filter(|_| Some(&parameter.name) != output_layer) else {
            return own(by_adam);
        };
        let [weight, mean, gradient] =
            [&before.parameters, &before.mean, &before.gradient].map(|all| own(all).reshape(shape));
        let state = MuonState::new(MomentumState::new(mean / (1.0 - MOMENTUM)));
        muon.step(rate, weight, gradient, Some(state)).0.flatten(0, 1)
    };
    Tensor::cat(trained().map(after).collect(), 0)
}

#[cfg(test)]
mod tests {
    use burn::tensor::Device;
    use seldgen_models::{Gradient, to_device, to_host};

    use crate::{Optimiser, Settings};

    #[test]
    fn matrices_step_alike_in_strong_and_weak_directions_and_the_rest_as_with_adam() {
        let network = Settings::default().network(2).unwrap();
        let (layout, len) = (network.parameters(), network.lengths().trained);
        let range = |name: &str| layout.iter().find(|it| it.name.ends_with(name)).unwrap().range.clone();
        // A diagonal matrix has its singular values in plain sight.
        let matrix = range("0.sp_mhsa.out_proj.weight");
        let diagonal = [0, 1, 2].map(|row| matrix.start + row * 65);
        let mut gradient = Vec::from_iter((0..len).map(|at| (at as f32).sin()));
        gradient[matrix.clone()].fill(0.0);
        diagonal.into_iter().zip([1.0, -0.1, 0.02]).for_each(|(at, value)| gradient[at] = value);

        let (rate, list) = (0.01, |values: &[f32]| to_device(values, &Device::flex()));
        // The second step has only the momentum to go by.
        let moves = |muon: bool| {
            let optimiser = Optimiser { muon, weight_decay: 10.0, ..Optimiser::default() };
            let (mut parameters, mut lists) = (vec![1.0; len], vec![list(&vec![0.0; len]); 2]);
            [(1, gradient.clone()), (2, vec![0.0; len])].map(|(step, values)| {
                let gradient = Gradient { loss: 0.0, values: list(&values), running: list(&[0.0]) };
                let after = optimiser.step(layout, list(&parameters), &mut lists, gradient, rate, step);
                let before = std::mem::replace(&mut parameters, to_host(&after.trained));
                Vec::from_iter(before.iter().zip(&parameters).map(|(before, after)| 0.9 * before - after))
            })
        };
        for (by_muon, by_adam) in moves(true).into_iter().zip(moves(false)) {
            // Five rounds of Newton and Schulz leave singular values between 0.68 and 1.21.
            let full = 0.2 * 64f32.sqrt() * rate as f32;
            for at in matrix.clone() {
                let share = by_muon[at] * gradient[at].signum() / full;
                assert!(
                    if diagonal.contains(&at) { 0.68..1.21 } else { -1e-4..1e-4 }.contains(&share),
                    "{share}"
                );
            }
            for name in ["0.conv.bias", "sp_layer_norm.weight", "fnn_list.1.weight"] {
                assert_eq!(by_muon[range(name)], by_adam[range(name)], "{name}");
            }
        }
    }
}
