//! Giving each channel and bin a mean of 0 and a deviation of 1.

use ndarray::{Array2, Array3, ArrayView3, ArrayViewMut3, Axis, Zip};
use seldgen_core::simd;

use crate::kind::Kind;

/// Sums over frames, for each channel and bin. Those of several recordings add up.
#[derive(Clone, Debug, PartialEq)]
pub struct Moments {
    frames: u64,
    sums: Array2<f64>,
    squares: Array2<f64>,
}

impl Moments {
    /// The sums over no frames.
    pub fn new(kind: Kind) -> Self {
        let zeros = Array2::zeros((kind.channels(), kind.bins()));
        Self { frames: 0, sums: zeros.clone(), squares: zeros }
    }

    /// From the array that [`Self::to_array`] gives; `None` if it is not one.
    pub fn from_array(all: ArrayView3<f64>) -> Option<Self> {
        let part = |index: usize| all.index_axis(Axis(0), index).to_owned();
        all.first().filter(|_| all.dim().0 == 3).map(|&frames| Self {
            frames: frames as u64,
            sums: part(1),
            squares: part(2),
        })
    }

    /// An array of [3, channel, bin]: the sums of the values to the powers 0, 1 and 2.
    pub fn to_array(&self) -> Array3<f64> {
        ndarray::stack![Axis(0), self.sums.mapv(|_| self.frames as f64), self.sums, self.squares]
    }

    /// Adds the frames of a recording.
    pub fn add(&mut self, features: ArrayView3<f32>) {
        self.frames += features.len_of(Axis(1)) as u64;
        for frame in features.axis_iter(Axis(1)) {
            Zip::from(&mut self.sums).and(&mut self.squares).and(frame).for_each(|sum, square, &value| {
                *sum += f64::from(value);
                *square += f64::from(value).powi(2);
            });
        }
    }

    /// Adds the sums of other recordings.
    pub fn merge(&mut self, other: &Self) {
        self.frames += other.frames;
        self.sums += &other.sums;
        self.squares += &other.squares;
    }

    /// The mean and population deviation. A value that never changes gets a deviation of 1, as in scikit-learn.
    pub fn standardiser(&self) -> Standardiser {
        let count = self.frames.max(1) as f64;
        let deviation = |sum: &f64, square: &f64| match square / count - (sum / count).powi(2) {
            variance if variance > 1e-12 * square / count => variance.sqrt() as f32,
            _ => 1.0,
        };
        Standardiser {
            mean: self.sums.mapv(|sum| (sum / count) as f32),
            deviation: Zip::from(&self.sums).and(&self.squares).map_collect(deviation),
        }
    }
}

/// A mean and a deviation for each [channel, bin].
#[derive(Clone, Debug, PartialEq)]
pub struct Standardiser {
    mean: Array2<f32>,
    deviation: Array2<f32>,
}

impl Standardiser {
    /// From an array of [2, channel, bin], mean first; `None` if it has another shape or a deviation is not above 0.
    pub fn from_array(kind: Kind, both: ArrayView3<f32>) -> Option<Self> {
        let is_usable =
            both.dim() == (2, kind.channels(), kind.bins()) && both.iter().all(|value| value.is_finite());
        let part = |index: usize| both.index_axis(Axis(0), index).as_standard_layout().into_owned();
        is_usable
            .then(|| Self { mean: part(0), deviation: part(1) })
            .filter(|it| it.deviation.iter().all(|&value| value > 0.0))
    }

    /// The array that [`Self::from_array`] takes.
    pub fn to_array(&self) -> Array3<f32> {
        ndarray::stack![Axis(0), self.mean, self.deviation]
    }

    /// Standardises features in place.
    ///
    /// # Panics
    /// If they are of another kind, or their bins are not contiguous.
    pub fn apply(&self, mut features: ArrayViewMut3<f32>) {
        assert_eq!((features.dim().0, features.dim().2), self.mean.dim(), "channels and bins");
        for ((mut channel, mean), deviation) in
            features.outer_iter_mut().zip(self.mean.rows()).zip(self.deviation.rows())
        {
            let (mean, scale): (Vec<f32>, Vec<f32>) =
                (mean.to_vec(), deviation.iter().map(|it| it.recip()).collect());
            simd::widest(
                #[inline(always)]
                || {
                    for row in channel.rows_mut() {
                        let row = row.into_slice().expect("bins are contiguous");
                        row.iter_mut()
                            .zip(&mean)
                            .zip(&scale)
                            .for_each(|((value, mean), scale)| *value = (*value - mean) * scale);
                    }
                },
            );
        }
    }
}
