//! Recordings cut into chunks, shuffled, and made into augmented batches.

use std::sync::{Arc, Mutex};

use ndarray::{Array3, Array4, ArrayView3, ArrayViewMut3, Axis, s};
use rand::RngExt;
use rand::seq::SliceRandom;
use seldgen_augment::{Batch, Example, Layout, Pipeline};
use seldgen_core::labels::Label;
use seldgen_core::seed::Seed;
use seldgen_core::{Error, FRAMES_PER_SECOND, Result, names, parallel};
use seldgen_features::Standardiser;
use serde::{Deserialize, Serialize};

use crate::cache::Cached;
use crate::corpus::Recording;
use crate::fresh::Fresh;

/// What the official baselines fill a recording's last chunk up with, after standardising.
const PADDING: f32 = 1e-6;

/// Without stored examples, an epoch is an hour of sound.
const FRESH_EPOCH_FRAMES: usize = 36_000;

/// Where in a stored recording its examples lie.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Crops {
    /// Back to back, as in the official baselines.
    #[default]
    Fixed,
    /// As many, but each anywhere, and elsewhere in each epoch.
    Random,
}

/// What a batch is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// Its examples.
    pub examples: usize,
    /// Those among them that are fresh.
    pub fresh: usize,
    /// The label frames in each; 50 in the papers.
    pub frames: usize,
    /// Where the stored ones lie.
    pub crops: Crops,
}

impl Shape {
    fn stored(self) -> usize {
        self.examples - self.fresh
    }

    /// The whole batches in recordings of so many label frames each. Fewer than one is an error. Fresh examples do not
    /// lengthen an epoch, so runs with and without them compare.
    pub fn steps_per_epoch(self, frames: impl Iterator<Item = usize>) -> Result<u64> {
        if self.examples == 0 || self.frames == 0 {
            return Err(Error::Setting("a batch needs at least one example of one frame".into()));
        }
        match frames.map(|frames| frames / self.frames).sum::<usize>() {
            chunks if chunks >= self.examples => Ok((chunks / self.examples) as u64),
            _ if self.stored() == 0 => Ok((FRESH_EPOCH_FRAMES / self.frames / self.examples).max(1) as u64),
            chunks if chunks >= self.stored() => Ok(1),
            chunks => Err(Error::Mismatch(format!(
                "the training data has {} of {} s, too few for a batch of {}",
                names::count(chunks, "whole chunk"),
                self.frames as f64 / FRAMES_PER_SECOND,
                self.stored()
            ))),
        }
    }
}

/// Standardised, augmented features of [example, channel, time, bin], and targets of [example, frame, value].
#[derive(Clone, Debug, PartialEq)]
pub struct OwnedBatch {
    /// The features.
    pub features: Array4<f32>,
    /// The targets.
    pub targets: Array3<f32>,
}

/// The examples of one batch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Picks {
    /// The batch's number, which decides its mix-up.
    pub batch: u64,
    /// The pass over the stored chunks, which decides their crops and augmentation.
    pub pass: u64,
    /// The indices of stored chunks.
    pub chunks: Vec<u32>,
    /// The numbers of fresh examples. They count through the examples of one mixture, and then of the next.
    pub fresh: Vec<u64>,
}

/// Adds the example of a recording's features and labels that starts at a frame, augmented by a seed.
type Add<'a> = dyn FnMut(ArrayView3<f32>, &[Label], u32, Seed) -> Result<()> + 'a;

struct Source {
    features: Cached,
    /// Sorted by frame.
    labels: Vec<Label>,
}

/// The training examples: back-to-back chunks of each recording, without what is left over at its end, and
/// perhaps fresh ones.
pub struct Examples {
    sources: Vec<Source>,
    /// Each chunk's source and first label frame.
    chunks: Vec<(u32, u32)>,
    fresh: Option<Arc<Fresh>>,
    layout: Layout,
    shape: Shape,
    steps_per_epoch: u64,
    pipeline: Pipeline,
    seed: Seed,
    /// The order of the chunks in the pass over them that was asked for last.
    order: Mutex<Option<(u64, Arc<[u32]>)>>,
}

impl Examples {
    /// `pipeline` must have the statistics to standardise with, and `fresh` must be there if the shape has any.
    pub fn new<'a>(
        recordings: impl IntoIterator<Item = (&'a Recording, Cached)>,
        fresh: Option<Arc<Fresh>>,
        layout: Layout,
        shape: Shape,
        pipeline: Pipeline,
        seed: Seed,
    ) -> Result<Self> {
        let (mut sources, mut chunks) = (Vec::new(), Vec::new());
        let recordings = Vec::from_iter(recordings);
        let steps_per_epoch =
            shape.steps_per_epoch(recordings.iter().map(|(_, features)| features.frames))?;
        for (recording, features) in recordings {
            recording.require_encodable(layout.targets)?;
            let mut labels = recording.labels.clone();
            labels.sort_by_key(|label| label.frame);
            chunks.extend(
                (0..features.frames / shape.frames)
                    .map(|chunk| (sources.len() as u32, (chunk * shape.frames) as u32)),
            );
            sources.push(Source { features, labels });
        }
        Ok(Self {
            sources,
            chunks,
            fresh,
            layout,
            shape,
            steps_per_epoch,
            pipeline,
            seed,
            order: Mutex::default(),
        })
    }

    /// See [`Shape::steps_per_epoch`]. The chunks that a pass leaves over differ from one to the next.
    pub fn steps_per_epoch(&self) -> u64 {
        self.steps_per_epoch
    }

    /// The batch of a step, counted from 0 over all epochs. It depends on nothing that was asked for before.
    pub fn batch(&self, step: u64) -> Result<OwnedBatch> {
        let (mut picks, count) = (Picks { batch: step, ..Picks::default() }, self.shape.stored());
        if let Some(steps_per_pass) = self.chunks.len().checked_div(count) {
            picks.pass = step / steps_per_pass as u64;
            picks.chunks =
                self.order_in(picks.pass)[(step % steps_per_pass as u64) as usize * count..][..count].into();
        }
        if let Some(fresh) = &self.fresh {
            // Each step has mixtures of its own, so that what is left of the last is not carried to the next.
            let first = step * self.shape.fresh.next_multiple_of(fresh.examples_each) as u64;
            picks.fresh = (first..).take(self.shape.fresh).collect();
        }
        self.picked(&picks)
    }

    /// The number of stored chunks.
    pub fn chunk_count(&self) -> usize {
        self.chunks.len()
    }

    /// A batch of any examples, for a trainer that has its own order.
    ///
    /// # Panics
    /// If there is no chunk with one of the indices.
    pub fn picked(&self, picks: &Picks) -> Result<OwnedBatch> {
        let (frames, Layout { kind, targets }) = (self.shape.frames, self.layout);
        let examples = picks.chunks.len() + picks.fresh.len();
        let (channels, times, bins) = kind.shape(frames);
        let mut batch = OwnedBatch {
            features: Array4::zeros((examples, channels, times, bins)),
            targets: Array3::zeros((examples, frames, targets.width())),
        };
        let mut places = batch.features.outer_iter_mut().zip(batch.targets.outer_iter_mut());
        let mut add = |all: ArrayView3<f32>, labels: &[Label], start: u32, seed: Seed| {
            let (mut features, mut target) = places.next().expect("there is room for both kinds");
            copy_frames(all, kind.frames_per_label() * start as usize, features.view_mut());
            let own = labels[labels.partition_point(|label| label.frame < start)..]
                .iter()
                .map(|label| Label { frame: label.frame - start, ..*label })
                .take_while(|label| (label.frame as usize) < frames);
            target.assign(&targets.encode(&own.collect::<Vec<_>>(), frames)?);
            self.pipeline.apply_to_example(&mut Example::new(self.layout, features, target)?, seed);
            Ok(())
        };
        self.add_stored(picks.pass, &picks.chunks, &mut add)?;
        self.add_fresh(&picks.fresh, &mut add)?;
        let mut borrowed = Batch::new(self.layout, batch.features.view_mut(), batch.targets.view_mut())?;
        self.pipeline.apply_mixup(&mut borrowed, self.seed.named("batches").at(picks.batch));
        Ok(batch)
    }

    fn add_stored(&self, pass: u64, chunks: &[u32], add: &mut Add) -> Result<()> {
        for &chunk in chunks {
            let ((source, start), seed) =
                (self.chunks[chunk as usize], self.seed.named("examples").at(pass).at(chunk.into()));
            let Source { features, labels } = &self.sources[source as usize];
            let start = match self.shape.crops {
                Crops::Fixed => start,
                Crops::Random => {
                    seed.named("crop").random().random_range(0..=(features.frames - self.shape.frames) as u32)
                }
            };
            features.with_features(|all| add(all, labels, start, seed))??;
        }
        Ok(())
    }

    fn add_fresh(&self, numbers: &[u64], add: &mut Add) -> Result<()> {
        let Some(fresh) = &self.fresh else { return Ok(()) };
        let each = fresh.examples_each as u64;
        let neighbours = Vec::from_iter(numbers.chunk_by(|a, b| a / each == b / each));
        // On the network's threads: one more busy thread would hold up one of them, and so all, at every layer.
        let mixtures = parallel::try_map(&neighbours, usize::MAX, |own| fresh.mixture(own[0] / each))?;
        for (own, (features, labels)) in neighbours.into_iter().zip(mixtures) {
            for (index, chunk) in own.iter().map(|number| (number / each, number % each)) {
                let seed = self.seed.named("fresh").at(index).at(chunk);
                let start = fresh.lead_frames + chunk as usize * self.shape.frames;
                add(features.view(), &labels, start as u32, seed)?;
            }
        }
        Ok(())
    }

    fn order_in(&self, epoch: u64) -> Arc<[u32]> {
        let mut last = self.order.lock().expect("shuffling never panics");
        last.take_if(|(own, _)| *own != epoch);
        let shuffled = || {
            let mut order: Vec<u32> = (0..self.chunks.len() as u32).collect();
            order.shuffle(&mut self.seed.named("order").at(epoch).random());
            (epoch, order.into())
        };
        last.get_or_insert_with(shuffled).1.clone()
    }
}

/// Fills `out` from frame `first` on. A channel at a time, since each is contiguous and so one plain copy.
fn copy_frames(features: ArrayView3<f32>, first: usize, mut out: ArrayViewMut3<f32>) {
    let count = out.len_of(Axis(1));
    for (mut out, channel) in out.outer_iter_mut().zip(features.outer_iter()) {
        out.assign(&channel.slice(s![first..first + count, ..]));
    }
}

/// A chunk of `chunk_len` frames of features for prediction: standardised, and padded where the recording has ended. A
/// recording's chunks are those from 0 up to the last that is not `None`.
pub fn padded_chunk(
    features: ArrayView3<f32>,
    index: usize,
    chunk_len: usize,
    standardiser: &Standardiser,
) -> Option<Array3<f32>> {
    let (channels, len, bins) = features.dim();
    let filled = len.checked_sub(index * chunk_len).filter(|&left| left > 0)?.min(chunk_len);
    let mut chunk = Array3::from_elem((channels, chunk_len, bins), PADDING);
    copy_frames(features, index * chunk_len, chunk.slice_mut(s![.., ..filled, ..]));
    standardiser.apply(chunk.slice_mut(s![.., ..filled, ..]));
    Some(chunk)
}
