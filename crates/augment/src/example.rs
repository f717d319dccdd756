//! Examples and batches, borrowed so that they can be changed in place, and what shifts or masks them.

use std::ops::Range;

use ndarray::{ArrayViewMut2, ArrayViewMut3, ArrayViewMut4};
use seldgen_core::approx::smaller;
use seldgen_core::{Error, Result, simd};
use seldgen_features::{Kind, Standardiser, Targets};

/// What the numbers of an example mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The features.
    pub kind: Kind,
    /// The target.
    pub targets: Targets,
}

/// Features of [channel, time, bin] with their target of [label frame, value].
pub struct Example<'a> {
    pub(crate) layout: Layout,
    pub(crate) features: &'a mut [f32],
    pub(crate) target: &'a mut [f32],
}

/// Examples along a first axis.
pub struct Batch<'a>(pub(crate) Vec<Example<'a>>);

impl<'a> Batch<'a> {
    /// Borrows features of [example, channel, time, bin] and targets of [example, label frame, value].
    pub fn new(
        layout: Layout,
        features: ArrayViewMut4<'a, f32>,
        targets: ArrayViewMut3<'a, f32>,
    ) -> Result<Self> {
        if features.dim().0 != targets.dim().0 {
            return Err(Error::Mismatch(format!(
                "there are {} examples, but {} targets",
                features.dim().0,
                targets.dim().0
            )));
        }
        let pairs = features.into_outer_iter_mut().zip(targets.into_outer_iter_mut());
        pairs
            .map(|(features, target)| Example::new(layout, features, target))
            .collect::<Result<_>>()
            .map(Self)
    }

    /// Its examples.
    pub fn examples(&mut self) -> &mut [Example<'a>] {
        &mut self.0
    }
}

impl<'a> Example<'a> {
    /// Borrows two contiguous arrays whose shapes fit the layout and each other.
    pub fn new(
        layout: Layout,
        features: ArrayViewMut3<'a, f32>,
        target: ArrayViewMut2<'a, f32>,
    ) -> Result<Self> {
        let (found, frames) = ((features.dim(), target.dim()), target.nrows().max(1));
        let wanted = (layout.kind.shape(frames), (frames, layout.targets.width()));
        match features.into_slice().zip(target.into_slice()) {
            Some((features, target)) if found == wanted && !target.is_empty() => {
                Ok(Self { layout, features, target })
            }
            Some(_) => {
                Err(Error::Mismatch(format!("features and target have the shapes {found:?}, not {wanted:?}")))
            }
            None => Err(Error::Mismatch(
                "features and target must be contiguous, with the last axis varying fastest".into(),
            )),
        }
    }

    /// The length in label frames.
    pub fn frames(&self) -> usize {
        self.target.len() / self.layout.targets.width()
    }

    /// The values in one channel.
    pub(crate) fn channel_len(&self) -> usize {
        self.features.len() / self.layout.kind.channels()
    }

    /// Standardises the features.
    pub fn standardise(&mut self, standardiser: &Standardiser) {
        let shape = self.layout.kind.shape(self.frames());
        standardiser.apply(ArrayViewMut3::from_shape(shape, self.features).expect("the shape was checked"));
    }

    /// Moves everything later by some label frames, or earlier. What leaves at one end comes in at the other.
    pub fn shift_frames(&mut self, frames: isize) {
        let (count, mut spill) = (self.frames(), Vec::new());
        let later = frames.rem_euclid(count as isize) as usize;
        let channel_len = self.channel_len();
        for values in self.features.chunks_mut(channel_len).chain([&mut *self.target]) {
            // Through a buffer for the shorter end: two plain copies are faster than a rotation in place.
            let (len, split) = (values.len(), values.len() / count * (count - later));
            spill.clear();
            if 2 * later <= count {
                spill.extend_from_slice(&values[split..]);
                values.copy_within(..split, len - split);
                values[..len - split].copy_from_slice(&spill);
            } else {
                spill.extend_from_slice(&values[..split]);
                values.copy_within(split.., 0);
                values[len - split..].copy_from_slice(&spill);
            }
        }
    }

    /// Sets some label frames to the example's lowest value in every channel, and takes their labels away.
    pub fn mask_frames(&mut self, frames: Range<usize>) {
        let (lowest, count, channel_len) = (self.lowest(), self.frames(), self.channel_len());
        let fill = |values: &mut [f32], value: f32| {
            let per_frame = values.len() / count;
            values[frames.start * per_frame..frames.end * per_frame].fill(value);
        };
        self.features.chunks_mut(channel_len).for_each(|channel| fill(channel, lowest));
        fill(self.target, 0.0);
    }

    /// Moves the features up by fewer bins than they have, or down, and fills the gap by reflection.
    pub fn shift_bins(&mut self, bins: isize) {
        let shift = bins.unsigned_abs();
        for row in self.spectral_rows() {
            let kept = row.len() - shift;
            let source = |bin: usize| {
                if bins > 0 { bin.abs_diff(shift) } else { row.len() - 1 - (bin + 1).abs_diff(kept) }
            };
            let shifted: Vec<f32> = (0..row.len()).map(|bin| row[source(bin)]).collect();
            row.copy_from_slice(&shifted);
        }
    }

    /// Sets some bins to the example's lowest value.
    pub fn mask_bins(&mut self, bins: Range<usize>) {
        let lowest = self.lowest();
        self.spectral_rows().for_each(|row| row[bins.clone()].fill(lowest));
    }

    /// The rows whose last axis is frequency. In GCC it is a lag, and shifting that would move the source.
    fn spectral_rows(&mut self) -> impl Iterator<Item = &mut [f32]> {
        let len =
            if self.layout.kind == Kind::LogmelGcc { 4 * self.channel_len() } else { self.features.len() };
        self.features[..len].chunks_mut(self.layout.kind.bins())
    }

    fn lowest(&self) -> f32 {
        simd::fold(self.features, f32::INFINITY, smaller)
    }
}
