//! One model's outputs for features.

use burn::tensor::Tensor;
use ndarray::{Array2, ArrayView3, ArrayViewMut2, Axis, s};
use rayon::prelude::*;
use seldgen_augment::swap_features;
use seldgen_core::swap::Swap;
use seldgen_dataset::padded_chunk;
use seldgen_features::View;
use seldgen_kernels::Kernels;
use seldgen_models::{CHUNK_FRAMES, Model, Prediction, Weights};

/// The label frames whose features are at hand together: a minute.
pub(crate) const BLOCK_FRAMES: usize = 12 * CHUNK_FRAMES;

/// A model on a device, perhaps among others.
pub(crate) struct Member<'a> {
    /// For all but its weights.
    pub model: &'a Model,
    pub weights: Weights<Tensor<1>>,
}

impl Member<'_> {
    /// The output, as [frame, value], for features as they were extracted. They are cut into chunks of 5 s, and the
    /// last is padded.
    pub fn output(&self, features: ArrayView3<f32>) -> Array2<f32> {
        let per_label = self.model.extractor().kind.frames_per_label();
        let (frames, width) =
            (features.dim().1 / per_label, self.model.network.design().targets.output_width());
        let mut output = Array2::zeros((frames, width));
        let kernels = Kernels::for_device(&self.weights.trained.device());
        // A chunk alone stays in a core's cache all through the network; a GPU needs many to be busy.
        let batch_frames = if kernels.are_fused() { CHUNK_FRAMES } else { BLOCK_FRAMES };
        let predict = |(batch, mut rows): (usize, ArrayViewMut2<f32>)| {
            let (first, count) = (batch * batch_frames / CHUNK_FRAMES, rows.nrows());
            let mut chunks = (first..first + count.div_ceil(CHUNK_FRAMES)).filter_map(|chunk| {
                padded_chunk(features, chunk, per_label * CHUNK_FRAMES, &self.model.standardiser)
            });
            let mut stacked = chunks.next().expect("there are frames").insert_axis(Axis(0));
            chunks.for_each(|chunk| stacked.push(Axis(0), chunk.view()).expect("chunks are alike"));
            let all = self.model.network.output(kernels, &self.weights, stacked);
            rows.assign(
                &all.to_shape((all.len() / width, width)).expect("it has that size").slice(s![..count, ..]),
            );
        };
        let batches = output.axis_chunks_iter_mut(Axis(0), batch_frames).enumerate();
        if kernels.are_fused() {
            Vec::from_iter(batches).into_par_iter().for_each(predict)
        } else {
            batches.for_each(predict)
        }
        output
    }

    /// The outputs for each swap and each offset of the windows. `block` has whole label frames, and at least one.
    pub fn views(&self, block: ArrayView3<f32>, prediction: &Prediction) -> Vec<View> {
        let kind = self.model.extractor().kind;
        let (per_label, mut swaps) = (kind.frames_per_label(), Swap::all(kind.array()));
        let frames = block.dim().1 / per_label;
        swaps.truncate(if prediction.swaps { usize::MAX } else { 1 });
        let of_swap = |swap: Swap| {
            let mut features = block.as_standard_layout().into_owned();
            swap_features(kind, features.as_slice_mut().expect("it is contiguous"), swap);
            let of_window = |window: usize| {
                let first_frame = (window * CHUNK_FRAMES / prediction.windows).min(frames);
                // Padding is only worth having where no other window sees the frames.
                let end = if window == 0 { frames } else { frames - (frames - first_frame) % CHUNK_FRAMES };
                View {
                    first_frame,
                    swap,
                    output: self.output(features.slice(s![.., first_frame * per_label..end * per_label, ..])),
                }
            };
            Vec::from_iter((0..prediction.windows).map(of_window))
        };
        swaps.into_iter().flat_map(of_swap).collect()
    }
}
