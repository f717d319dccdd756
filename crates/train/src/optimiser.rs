//! Adam, and its variants.

use burn::tensor::Tensor;
use seldgen_core::span::Span;
use seldgen_core::{Result, simd};
use seldgen_kernels::{AdamState, Kernels};
use seldgen_models::{Gradient, Parameter, Weights, to_host};
use serde::{Deserialize, Serialize};

use crate::muon;

/// The `optimiser` table of a recipe. The default is plain Adam.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Optimiser {
    /// As in AdamW: each step shrinks every parameter by this times the rate.
    pub weight_decay: f64,
    /// Whether a step is divided by the highest average square so far, rather than the latest.
    pub amsgrad: bool,
    /// Whether matrices take Muon's steps, whose singular values are all about equal.
    #[serde(default)]
    pub muon: bool,
    /// A gradient that is longer than this is shortened to it.
    pub clip_norm: Option<f64>,
    /// The model is a moving average of the weights, over about so many steps.
    pub average_steps: Option<u32>,
}

impl Optimiser {
    pub(crate) fn validate(&self) -> Result<()> {
        Span::from(self.weight_decay).require_within("optimiser.weight_decay", 0.0..=100.0)?;
        Span::from(self.clip_norm.unwrap_or(1.0)).require_within("optimiser.clip_norm", 1e-9..=1e9)?;
        Span::from(f64::from(self.average_steps.unwrap_or(1)))
            .require_within("optimiser.average_steps", 1.0..=1e6)
    }

    /// The name in a checkpoint of each list of its state. All start as zeros.
    pub(crate) fn lists(&self) -> Vec<&'static str> {
        let averages =
            ["average.trained", "average.running"].into_iter().filter(|_| self.average_steps.is_some());
        ["adam.mean", "adam.square"]
            .into_iter()
            .chain(self.amsgrad.then_some("adam.peak"))
            .chain(averages)
            .collect()
    }

    /// The weights that are scored and saved, once a step is done.
    pub(crate) fn model_weights(
        &self,
        latest: &Weights<Tensor<1>>,
        lists: &[Tensor<1>],
    ) -> Weights<Tensor<1>> {
        match lists {
            [.., trained, running] if self.average_steps.is_some() => {
                Weights { trained: trained.clone(), running: running.clone() }
            }
            _ => latest.clone(),
        }
    }

    /// Gives the weights after a step, counted from 1, and updates the lists of the state.
    pub(crate) fn step(
        &self,
        layout: &[Parameter],
        parameters: Tensor<1>,
        lists: &mut Vec<Tensor<1>>,
        Gradient { values, running, .. }: Gradient,
        rate: f64,
        step: u64,
    ) -> Weights<Tensor<1>> {
        let (kernels, mut old) =
            (Kernels::for_device(&parameters.device()), std::mem::take(lists).into_iter());
        let mut next = || old.next().expect("there is a list for each name");
        let state =
            AdamState { parameters, mean: next(), square: next(), peak: self.amsgrad.then(&mut next) };
        let gradient = self.clipped(values);
        let before = self.muon.then(|| muon::Before {
            parameters: state.parameters.clone() * (1.0 - rate * self.weight_decay),
            mean: state.mean.clone(),
            gradient: gradient.clone(),
        });
        let AdamState { mut parameters, mean, square, peak } =
            kernels.adam(state, gradient, rate, self.weight_decay, step);
        if let Some(before) = before {
            parameters = muon::step(layout, &before, &parameters, rate);
        }
        lists.extend([mean, square].into_iter().chain(peak));
        if let Some(steps) = self.average_steps {
            // Early on it reaches back a tenth of the steps so far, so that the first weights are soon forgotten.
            let share = (1.0 / f64::from(steps)).max(10.0 / (step + 9) as f64);
            lists.extend(
                [&parameters, &running].map(|latest| next() * (1.0 - share) + latest.clone() * share),
            );
        }
        Weights { trained: parameters, running }
    }

    fn clipped(&self, gradient: Tensor<1>) -> Tensor<1> {
        // On the host, since Burn's sum of a large tensor depends on the order in which threads finish.
        let factor = self.clip_norm.map(|limit| limit / simd::energy(&to_host(&gradient)).sqrt());
        factor.filter(|&factor| factor < 1.0).into_iter().fold(gradient, Tensor::mul_scalar)
    }
}

#[cfg(test)]
mod tests {
    use burn::tensor::Device;
    use seldgen_models::to_device;

    use super::*;

    #[test]
    fn long_gradients_are_shortened_and_the_average_trails_by_its_steps() {
        let list = |values: &[f32]| to_device(values, &Device::flex());
        let optimiser = Optimiser { clip_norm: Some(1.0), average_steps: Some(20), ..Optimiser::default() };
        assert_eq!(
            [[3.0, -4.0], [0.3, 0.4]].map(|it| to_host(&optimiser.clipped(list(&it)))),
            [[0.6, -0.8], [0.3, 0.4]]
        );

        // With a constant gradient, Adam moves by its rate at each step.
        let (mut weights, mut lists) =
            (Weights { trained: list(&[5.0]), running: list(&[0.0]) }, vec![list(&[0.0]); 4]);
        for step in 1..=600 {
            let gradient = Gradient { loss: 0.0, values: list(&[2.0]), running: list(&[step as f32]) };
            weights = optimiser.step(&[], weights.trained, &mut lists, gradient, 0.01, step);
            assert!(
                step > 1 || optimiser.model_weights(&weights, &lists).map(to_host) == weights.map(to_host)
            );
        }
        let averaged = optimiser.model_weights(&weights, &lists).map(|it| to_host(it)[0]);
        assert!(
            (averaged.trained - (5.0 - 0.01 * 581.0)).abs() < 1e-3 && (averaged.running - 581.0).abs() < 1e-2,
            "{averaged:?}"
        );
    }
}
