//! The scorers.

use std::collections::BTreeMap;
use std::path::PathBuf;

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;
use seldgen_core::classes::Choice;
use seldgen_metrics::{Labels, Missing, Options, Rule};
use serde::Deserialize;

use crate::convert::{class_list, keywords};
use crate::labels::{columns, rows};
use crate::process::run;

#[derive(FromPyObject)]
pub enum Given<'py> {
    Folder(PathBuf),
    Arrays(BTreeMap<String, PyReadonlyArray2<'py, f64>>),
}

impl From<Given<'_>> for Labels {
    fn from(given: Given) -> Self {
        match given {
            Given::Folder(path) => Self::Folder(path),
            Given::Arrays(all) => {
                Self::Rows(all.into_iter().map(|(name, array)| (name, rows(&array))).collect())
            }
        }
    }
}

#[derive(Deserialize)]
struct Keys {
    rule: Rule,
    missing: Missing,
    pred_columns: Option<String>,
    classes: Option<Choice>,
}

/// The document of `seldgen score --json`.
#[pyfunction]
pub fn score(py: Python, references: Given, predictions: Given, keys: &str) -> PyResult<String> {
    let (references, predictions) = (references.into(), predictions.into());
    run(py, || {
        let Keys { rule, missing, pred_columns, classes } = keywords(keys)?;
        let (columns, classes) = (columns(pred_columns.as_deref())?, class_list(classes.as_ref())?);
        let outcome =
            seldgen_metrics::score(&references, &predictions, &Options { rule, missing, columns, classes })?;
        Ok(outcome.to_json().to_string())
    })
}
