//! Drawing augmentations, and applying them in order.

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use rand_distr::{Beta, StandardNormal};
use seldgen_core::seed::{Random, Seed};
use seldgen_core::swap::Swap;
use seldgen_core::{FRAMES_PER_SECOND, Result};
use seldgen_features::{Kind, Standardiser};

use crate::config::Config;
use crate::example::{Batch, Example};

/// A checked [`Config`], for one kind of features.
#[derive(Clone, Debug)]
pub struct Pipeline {
    config: Config,
    swaps: Vec<Swap>,
    standardiser: Option<Standardiser>,
}

/// The stream of one step, if its coin says that it is applied. Each step has its own, so that switching one on or
/// off leaves the others' draws as they were.
fn draw(seed: Seed, step: &str, probability: f64) -> Option<Random> {
    let mut random = seed.named(step).random();
    random.random_bool(probability).then_some(random)
}

impl Pipeline {
    /// The pipeline takes features as they were extracted. It standardises them after the swap, which is exact only
    /// before that, and before the other steps, whose masks and mixes are defined on standardised values.
    pub fn new(config: Config, kind: Kind, standardiser: Option<Standardiser>) -> Result<Self> {
        config.validate(kind.bins())?;
        Ok(Self { config, swaps: Swap::all(kind.array()), standardiser })
    }

    /// Augments a batch in place: each example by its own seed, and then the mix-up by the batch's.
    ///
    /// # Panics
    /// If there is not one seed for each example, or the features are of another kind.
    pub fn apply(&self, batch: &mut Batch, example_seeds: &[Seed], batch_seed: Seed) {
        assert_eq!(example_seeds.len(), batch.0.len(), "a seed for each example");
        batch
            .0
            .iter_mut()
            .zip(example_seeds)
            .for_each(|(example, &seed)| self.apply_to_example(example, seed));
        self.apply_mixup(batch, batch_seed);
    }

    /// All steps but the mix-up. A loader can do this while the example is still in the processor's cache.
    pub fn apply_to_example(&self, example: &mut Example, seed: Seed) {
        let Config { channel_swap, frameshift, time_masking, frequency_shift, frequency_masking, .. } =
            &self.config;
        if let Some(mut random) = draw(seed, "channel_swap", channel_swap.probability) {
            example.swap(*self.swaps.choose(&mut random).expect("the identity is a swap"));
        }
        if let Some(standardiser) = &self.standardiser {
            example.standardise(standardiser);
        }
        if let Some(mut random) = draw(seed, "frameshift", frameshift.probability) {
            let shift_s = frameshift.deviation_s * random.sample::<f64, _>(StandardNormal);
            example.shift_frames((shift_s * FRAMES_PER_SECOND).round() as isize);
        }
        if let Some(mut random) = draw(seed, "time_masking", time_masking.probability) {
            let frames = example.frames();
            let [least, limit] = [time_masking.share.low, time_masking.share.high]
                .map(|share| (share * frames as f64 + 1e-9) as usize);
            let width = random.random_range(least..limit.max(least + 1));
            let start = random.random_range(0..(frames - width).max(1));
            example.mask_frames(start..start + width);
        }
        if let Some(mut random) = draw(seed, "frequency_shift", frequency_shift.probability) {
            let bins = random.random_range(1..=frequency_shift.max_bins) as isize;
            example.shift_bins(if random.random() { bins } else { -bins });
        }
        if let Some(mut random) = draw(seed, "frequency_masking", frequency_masking.probability) {
            let width = random.random_range(1..=frequency_masking.max_bins) as usize;
            let start = random.random_range(0..=example.layout.kind.bins() - width);
            example.mask_bins(start..start + width);
        }
    }

    /// The mix-up, with one ratio and one pairing for the whole batch.
    pub fn apply_mixup(&self, batch: &mut Batch, seed: Seed) {
        if let Some(mut random) = draw(seed, "mixup", self.config.mixup.probability) {
            let ratio = random.sample(
                Beta::new(self.config.mixup.alpha, self.config.mixup.alpha).expect("alpha is above 0"),
            );
            let mut partners: Vec<usize> = (0..batch.0.len()).collect();
            partners.shuffle(&mut random);
            batch.mix(&partners, ratio as f32);
        }
    }
}
