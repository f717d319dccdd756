//! The arithmetic of batch norm that is done once for each channel.

use super::values::Values;
use crate::operands::NORM_EPSILON;

/// Two sums for each channel, over rows. Short runs are added in f32, which loses next to nothing, and the runs in f64.
pub struct Sums {
    run: [Vec<f32>; 2],
    rows_in_run: usize,
    totals: Vec<f64>,
}

impl Sums {
    const RUN_ROWS: usize = 128;

    pub fn new(channels: usize) -> Self {
        Self {
            run: [vec![0.0; channels], vec![0.0; channels]],
            rows_in_run: 0,
            totals: vec![0.0; 2 * channels],
        }
    }

    /// The two lists to add the terms of so many rows to.
    #[inline(always)]
    pub fn for_rows(&mut self, rows: usize) -> [&mut [f32]; 2] {
        if self.rows_in_run >= Self::RUN_ROWS {
            self.end_run();
        }
        self.rows_in_run += rows;
        let [first, second] = &mut self.run;
        [first, second]
    }

    #[inline(always)]
    fn end_run(&mut self) {
        for (totals, run) in self.totals.chunks_exact_mut(self.run[0].len()).zip(&mut self.run) {
            totals.iter_mut().zip(run).for_each(|(total, run)| *total += f64::from(std::mem::take(run)));
        }
        self.rows_in_run = 0;
    }

    /// All first sums, then all second ones.
    pub fn totals(mut self) -> Vec<f64> {
        self.end_run();
        self.totals
    }
}

/// A batch norm as `gain × value + shift`.
pub struct Scaling {
    pub gain: Vec<f32>,
    pub shift: Vec<f32>,
    pub mean: Vec<f32>,
    inverse_deviation: Vec<f64>,
    rows: f64,
}

/// The gradient of a batch norm's input is `gain × gradient + slope × value + offset`.
pub struct Correction {
    pub slope: Vec<f32>,
    pub offset: Vec<f32>,
    pub by_weight: Values,
    pub by_bias: Values,
}

impl Scaling {
    /// With the means and then the variances in `moments`.
    pub fn of_moments(moments: &[f32], weight: &[f32], bias: &[f32]) -> Self {
        let (mean, variance) = moments.split_at(weight.len());
        let inverse_deviation: Vec<f64> =
            variance.iter().map(|&it| f64::from(it + NORM_EPSILON).sqrt().recip()).collect();
        let gain: Vec<f32> = weight
            .iter()
            .zip(&inverse_deviation)
            .map(|(&weight, it)| (f64::from(weight) * it) as f32)
            .collect();
        let shift = (0..gain.len()).map(|at| mean[at].mul_add(-gain[at], bias[at])).collect();
        Self { gain, shift, mean: mean.to_vec(), inverse_deviation, rows: 0.0 }
    }

    /// From the [`Sums`] of values and of their squares. Also gives the means and the unbiased variances.
    pub fn of_batch(sums: &[f64], rows: usize, weight: &[f32], bias: &[f32]) -> (Self, Vec<f32>) {
        let (rows, (values, squares)) = (rows as f64, sums.split_at(weight.len()));
        let moments = |divisor: f64| -> Vec<f32> {
            // Rounding can leave a constant channel a variance just below 0. NaN stays.
            let variances =
                values.iter().zip(squares).map(|(sum, square)| (square - sum * sum / rows).abs() / divisor);
            values.iter().map(|sum| sum / rows).chain(variances).map(|it| it as f32).collect()
        };
        (Self { rows, ..Self::of_moments(&moments(rows), weight, bias) }, moments((rows - 1.0).max(1.0)))
    }

    /// From the [`Sums`] of the output's gradient and of its product with `value - mean`.
    pub fn correction(&self, sums: &[f64]) -> Correction {
        let (plain, centred) = sums.split_at(self.gain.len());
        let each =
            |value: &dyn Fn(usize) -> f64| (0..plain.len()).map(|at| value(at) as f32).collect::<Vec<_>>();
        let share = |at: usize| -f64::from(self.gain[at]) / self.rows;
        let slope = |at: usize| share(at) * centred[at] * self.inverse_deviation[at].powi(2);
        Correction {
            slope: each(&slope),
            offset: each(&|at| share(at) * plain[at] - slope(at) * f64::from(self.mean[at])),
            by_weight: Values::list(each(&|at| centred[at] * self.inverse_deviation[at])),
            by_bias: Values::list(each(&|at| plain[at])),
        }
    }
}
