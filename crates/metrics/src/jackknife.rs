//! Confidence intervals from leaving out one recording at a time.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// The 95 % interval of each of `values`, given all of them without each recording in turn. It is centred on the
/// value less its bias, so it need not contain the value. There are none for fewer than two recordings.
pub(crate) fn intervals(values: &[f64], without_each: &[Vec<f64>]) -> Option<Vec<[f64; 2]>> {
    let count = without_each.len() as f64;
    let quantile = StudentsT::new(0.0, 1.0, count - 1.0).ok()?.inverse_cdf(0.975);
    let interval = |(index, value): (usize, &f64)| {
        let mean = without_each.iter().map(|partial| partial[index]).sum::<f64>() / count;
        let variance =
            without_each.iter().map(|partial| (partial[index] - mean).powi(2)).sum::<f64>() / count;
        let (centre, error) = (value - (count - 1.0) * (mean - value), ((count - 1.0) * variance).sqrt());
        [centre - quantile * error, centre + quantile * error]
    };
    Some(values.iter().enumerate().map(interval).collect())
}
