//! The mean squared error, and ADPIT.

use burn::tensor::Tensor;
use ndarray::{Array3, ArrayView3};
use rayon::prelude::*;
use seldgen_features::{Form, Targets};

use crate::device::{array_to_device, to_host};

/// The ways to give three tracks a source each so that every source is used, as slots of an ADPIT target: for one
/// source, for two and for three. Of equally near ones, the first counts.
const ASSIGNMENTS: [&[[usize; 3]]; 3] = [
    &[[0, 0, 0]],
    &[[1, 1, 2], [1, 2, 1], [1, 2, 2], [2, 1, 1], [2, 1, 2], [2, 2, 1]],
    &[[3, 4, 5], [3, 5, 4], [4, 3, 5], [4, 5, 3], [5, 3, 4], [5, 4, 3]],
];

/// The loss of an output against targets, both [example, frame, value].
///
/// ADPIT is the squared error against the nearest assignment of sources to tracks. No gradient flows through the
/// choice, so it is made on the host, where the silent classes of a frame cost next to nothing.
pub fn loss(layout: Targets, output: Tensor<3>, targets: ArrayView3<f32>) -> Tensor<1> {
    let goal = if layout.form == Form::Accdoa {
        targets.to_owned()
    } else {
        let (targets, mut goal) = (targets.as_standard_layout(), Array3::zeros(output.dims()));
        let [targets, outputs] = [targets.as_slice().expect("it is contiguous"), &to_host(&output)];
        (goal.as_slice_mut().expect("it is new").par_chunks_mut(layout.output_width()))
            .zip(outputs.par_chunks(layout.output_width()).zip(targets.par_chunks(layout.width())))
            .for_each(|(goal, (output, target))| assign_nearest(layout, output, target, goal));
        goal
    };
    let device = output.device().without_autodiff();
    // One axis at a time, since Burn's sum of a whole large tensor depends on the order in which threads finish.
    (output - array_to_device(goal, &device)).square().mean_dim(2).mean_dim(1).mean_dim(0).reshape([1])
}

/// Fills the goal of one frame, which starts as zeros.
fn assign_nearest(layout: Targets, output: &[f32], target: &[f32], goal: &mut [f32]) {
    let (classes, coordinates) = (layout.classes, layout.coordinates());
    for class in 0..classes {
        let slot_value = |slot: usize, row: usize| target[(slot * (1 + coordinates) + row) * classes + class];
        let Some(rivals) = ASSIGNMENTS.iter().find(|group| slot_value(group[0][0], 0) != 0.0) else {
            continue;
        };
        // Each place in the output, with what an assignment wants there.
        let wanted = |slots: [usize; 3]| {
            (0..slots.len() * coordinates).map(move |row| {
                let slot = slots[row / coordinates];
                (row * classes + class, slot_value(slot, 0) * slot_value(slot, 1 + row % coordinates))
            })
        };
        let cost = |slots| wanted(slots).map(|(at, value)| (output[at] - value).powi(2)).sum::<f32>();
        let nearest = rivals.iter().map(|&slots| (cost(slots), slots)).min_by(|a, b| a.0.total_cmp(&b.0));
        wanted(nearest.expect("no group is empty").1).for_each(|(at, value)| goal[at] = value);
    }
}
