//! Features, their statistics, targets and decoding.

use std::path::{Path, PathBuf};

use numpy::{IntoPyArray, PyArray2, PyArray3, PyReadonlyArray2, PyReadonlyArray3, PyReadwriteArray4};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use seldgen_core::span::Span;
use seldgen_core::{Error, Result};
use seldgen_features::{Detection, Extractor, Kind, Moments, extract_file, extract_samples};

use crate::convert::{TargetFields, kind_of, named, raised, standardiser, within};
use crate::labels::{labels_in, rows, table};
use crate::process::run;

/// 4 GiB of target.
const MAX_TARGET_VALUES: usize = 1 << 30;

type Features<'py> = Bound<'py, PyArray3<f32>>;

fn extractor(kind: &str, padding: &str) -> Result<Extractor> {
    Ok(Extractor { kind: named("kind", kind)?, padding: named("padding", padding)? })
}

#[pyfunction]
pub fn features_of_file<'py>(
    py: Python<'py>,
    path: PathBuf,
    kind: &str,
    padding: &str,
) -> PyResult<Features<'py>> {
    Ok(run(py, || extract_file(extractor(kind, padding)?, &path))?.into_pyarray(py))
}

#[pyfunction]
pub fn features_of_array<'py>(
    py: Python<'py>,
    audio: PyReadonlyArray2<f32>,
    rate_hz: f64,
    kind: &str,
    padding: &str,
) -> PyResult<Features<'py>> {
    let audio = audio.as_array();
    Ok(run(py, || extract_samples(extractor(kind, padding)?, audio, rate_hz, Path::new("audio")))?
        .into_pyarray(py))
}

#[pyfunction]
pub fn statistics<'py>(py: Python<'py>, recordings: Bound<'py, PyAny>) -> PyResult<Features<'py>> {
    let mut sums: Option<(Kind, Moments)> = None;
    for features in recordings.try_iter()? {
        let features: PyReadonlyArray3<f32> = features?.extract()?;
        let features = features.as_array();
        run(py, || {
            let kind = kind_of(features.dim().0, features.dim().2)?;
            let (first, moments) = sums.get_or_insert_with(|| (kind, Moments::new(kind)));
            if kind != *first {
                return Err(Error::Mismatch(format!(
                    "the features are {} and {}",
                    first.name(),
                    kind.name()
                )));
            }
            if features.is_empty() || !features.sum().is_finite() {
                return Err(Error::Mismatch(
                    "some features are empty, or have NaN or infinite values".into(),
                ));
            }
            moments.add(features);
            Ok(())
        })?;
    }
    let (_, moments) = sums.ok_or_else(|| PyValueError::new_err("there are no features"))?;
    Ok(moments.standardiser().to_array().into_pyarray(py))
}

#[pyfunction]
pub fn standardise(
    py: Python,
    mut batch: PyReadwriteArray4<f32>,
    statistics: PyReadonlyArray3<f32>,
) -> PyResult<()> {
    let (mut batch, statistics) = (batch.as_array_mut(), statistics.as_array());
    run(py, || {
        let standardiser = standardiser(kind_of(batch.dim().1, batch.dim().3)?, statistics)?;
        batch.outer_iter_mut().for_each(|features| standardiser.apply(features));
        Ok(())
    })
}

/// The values in a frame of a target, and of an output.
#[pyfunction]
pub fn widths(targets: TargetFields) -> PyResult<(usize, usize)> {
    targets.checked().map(|it| (it.width(), it.output_width())).map_err(raised)
}

#[pyfunction]
pub fn encode<'py>(
    py: Python<'py>,
    targets: TargetFields,
    labels: PyReadonlyArray2<f64>,
    frames: i64,
) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let rows = rows(&labels);
    let target = run(py, || {
        let targets = targets.checked()?;
        targets.encode(&labels_in(&rows)?, within("frames", frames, 0, MAX_TARGET_VALUES / targets.width())?)
    })?;
    Ok(target.into_pyarray(py))
}

#[pyfunction]
pub fn decode<'py>(
    py: Python<'py>,
    targets: TargetFields,
    output: PyReadonlyArray2<f32>,
    thresholds: Vec<f32>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let output = output.as_array();
    let rows = run(py, || {
        let targets = targets.checked()?;
        let cause = if output.ncols() != targets.output_width() {
            format!("the output has {} values in a frame, not {}", output.ncols(), targets.output_width())
        } else if thresholds.len() != targets.classes {
            format!("there are {} thresholds for {} classes", thresholds.len(), targets.classes)
        } else if output.iter().any(|value| !value.is_finite()) {
            "the output has NaN or infinite values".into()
        } else {
            thresholds
                .iter()
                .try_for_each(|&it| Span::from(f64::from(it)).require_within("threshold", 0.0..=1.0))?;
            return Ok(Detection::to_rows(&targets.decode_above(output, &thresholds)));
        };
        Err(Error::Mismatch(cause))
    })?;
    Ok(table(py, rows))
}
