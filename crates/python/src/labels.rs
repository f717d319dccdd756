//! Labels as arrays with the columns of their files.

use std::path::{Path, PathBuf};

use ndarray::Array2;
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;
use seldgen_core::classes::{Choice, ClassSet};
use seldgen_core::labels::{self, Columns, Label, LabelFile, Rows};
use seldgen_core::staging::Staging;
use seldgen_core::{Error, Result};
use seldgen_features::{Detection, detections_to_csv};
use serde::Deserialize;

use crate::convert::{class_list, keywords};
use crate::process::run;

pub fn table(py: Python<'_>, Rows { values, width }: Rows) -> Bound<'_, PyArray2<f64>> {
    Array2::from_shape_vec((values.len() / width, width), values).expect("rows are whole").into_pyarray(py)
}

pub fn rows(array: &PyReadonlyArray2<f64>) -> Rows {
    let array = array.as_array();
    Rows { width: array.ncols(), values: array.iter().copied().collect() }
}

/// The labels in an array, which may have the columns of any form of file.
pub fn labels_in(rows: &Rows) -> Result<Vec<Label>> {
    LabelFile::of_rows(Path::new("labels"), rows, None)?.into_labels()
}

pub fn columns(list: Option<&str>) -> Result<Option<Columns>> {
    list.map(str::parse).transpose().map_err(|cause| Error::Setting(format!("the list of columns: {cause}")))
}

#[derive(Deserialize)]
struct Reading {
    columns: Option<String>,
    classes: Option<Choice>,
}

#[pyfunction]
pub fn read_labels<'py>(py: Python<'py>, path: PathBuf, keys: &str) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let rows = run(py, || {
        let reading: Reading = keywords(keys)?;
        let classes = class_list(reading.classes.as_ref())?.unwrap_or_else(ClassSet::starss);
        let file = LabelFile::read(&path, columns(reading.columns.as_deref())?.as_ref(), &classes)?;
        Ok(labels::to_rows(&file.into_labels()?))
    })?;
    Ok(table(py, rows))
}

#[pyfunction]
pub fn write_labels(py: Python, path: PathBuf, labels: PyReadonlyArray2<f64>, stereo: bool) -> PyResult<()> {
    let rows = rows(&labels);
    run(py, || {
        let labels = labels_in(&rows)?;
        let csv = match Detection::from_rows(&rows) {
            _ if stereo => labels::to_stereo_csv(&labels),
            Some(detections) => detections_to_csv(&detections),
            None => labels::to_csv(&labels),
        };
        let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
        Staging::new(folder)?.write(&path, csv)
    })
}
