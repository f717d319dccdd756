//! Augmentations, in place on batches. What the crate takes for a caller's bug is checked here.

use std::ops::Range;

use ndarray::Array2;
use numpy::{
    IntoPyArray, PyArray2, PyReadonlyArray2, PyReadonlyArray3, PyReadwriteArray3, PyReadwriteArray4,
};
use pyo3::prelude::*;
use seldgen_augment::{Batch, Example, Layout};
use seldgen_core::channels::Array;
use seldgen_core::layout::Format;
use seldgen_core::seed::Seed;
use seldgen_core::span::Span;
use seldgen_core::swap::Swap;
use seldgen_core::{Error, Result, labels};
use seldgen_features::{Form, Kind, Targets};
use serde::Deserialize;

use crate::convert::{Augment, TargetFields, keywords, kind_of, named, standardiser, within};
use crate::labels::{labels_in, rows, table};
use crate::process::run;

/// Features of [example, channel, time, bin], and targets of [example, frame, value].
type Arrays<'py> = (PyReadwriteArray4<'py, f32>, PyReadwriteArray3<'py, f32>);

fn on_batch(
    py: Python,
    (mut features, mut targets): Arrays,
    stated: Option<Targets>,
    change: impl FnOnce(Kind, &mut Batch) -> Result<()> + Send,
) -> PyResult<()> {
    let (features, targets) = (features.as_array_mut(), targets.as_array_mut());
    run(py, || {
        let kind = kind_of(features.dim().1, features.dim().3)?;
        // Only a swap looks into a frame. For the rest any form of that width serves, and ACCDOA has them all.
        let any = Targets { form: Form::Accdoa, classes: targets.dim().2.div_ceil(3) };
        change(kind, &mut Batch::new(Layout { kind, targets: stated.unwrap_or(any) }, features, targets)?)
    })
}

fn on_each(
    py: Python,
    arrays: Arrays,
    stated: Option<Targets>,
    change: impl Fn(Kind, &mut Example) -> Result<()> + Send + Sync,
) -> PyResult<()> {
    on_batch(py, arrays, stated, |kind, batch| {
        batch.examples().iter_mut().try_for_each(|it| change(kind, it))
    })
}

fn range(start: i64, stop: i64, len: usize) -> Result<Range<usize>> {
    let start = within("start", start, 0, len)?;
    Ok(start..within("stop", stop, start, len)?)
}

fn numbered_swap(array: Array, number: i64) -> Result<Swap> {
    let swaps = Swap::all(array);
    Ok(swaps[within("the swap's number", number, 0, swaps.len() - 1)?])
}

#[pyfunction]
pub fn swap(py: Python, arrays: Arrays, number: i64, targets: TargetFields) -> PyResult<()> {
    let targets = targets.checked().map_err(crate::convert::raised)?;
    on_each(py, arrays, Some(targets), |kind, it| {
        numbered_swap(kind.array(), number).map(|swap| it.swap(swap))
    })
}

#[pyfunction]
pub fn shift_frames(py: Python, arrays: Arrays, frames: isize) -> PyResult<()> {
    on_each(py, arrays, None, |_, example| {
        example.shift_frames(frames);
        Ok(())
    })
}

#[pyfunction]
pub fn mask_frames(py: Python, arrays: Arrays, start: i64, stop: i64) -> PyResult<()> {
    on_each(py, arrays, None, |_, it| range(start, stop, it.frames()).map(|frames| it.mask_frames(frames)))
}

#[pyfunction]
pub fn shift_bins(py: Python, arrays: Arrays, bins: isize) -> PyResult<()> {
    on_each(py, arrays, None, |kind, example| {
        let most = (kind.bins() - 1) as f64;
        Span::from(bins as f64).require_within("bins", -most..=most).map(|()| example.shift_bins(bins))
    })
}

#[pyfunction]
pub fn mask_bins(py: Python, arrays: Arrays, start: i64, stop: i64) -> PyResult<()> {
    on_each(py, arrays, None, |kind, it| range(start, stop, kind.bins()).map(|bins| it.mask_bins(bins)))
}

#[pyfunction]
pub fn mix(py: Python, arrays: Arrays, partners: Vec<i64>, ratio: f64) -> PyResult<()> {
    on_batch(py, arrays, None, |_, batch| {
        Span::from(ratio).require_within("ratio", 0.0..=1.0)?;
        let (mut sorted, count) = (partners.clone(), batch.examples().len());
        sorted.sort_unstable();
        if !sorted.into_iter().eq(0..count as i64) {
            return Err(Error::Mismatch(format!(
                "partners must name each of the {count} examples once, from 0"
            )));
        }
        batch.mix(&Vec::from_iter(partners.iter().map(|&it| it as usize)), ratio as f32);
        Ok(())
    })
}

#[pyfunction]
#[expect(clippy::type_complexity, reason = "it is a tuple in Python")]
pub fn swap_audio<'py>(
    py: Python<'py>,
    audio: PyReadonlyArray2<f32>,
    labels: PyReadonlyArray2<f64>,
    number: i64,
    format: &str,
) -> PyResult<(Bound<'py, PyArray2<f32>>, Bound<'py, PyArray2<f64>>)> {
    let (audio, rows) = (audio.as_array(), rows(&labels));
    let (audio, rows) = run(py, || {
        let format: Format = named("format", format)?;
        if format == Format::Stereo || audio.nrows() != 4 {
            return Err(Error::Mismatch("a swap needs FOA or MIC, as [4 channels, sample]".into()));
        }
        let swap = numbered_swap(format.array(), number)?;
        // Sample by sample, so that interleaved audio comes from memory only once.
        let sources = swap.channels(format.array()).map(|(source, sign)| (audio.row(source), sign));
        let quad = |at: usize| sources.map(|(channel, sign)| sign * channel[at]);
        let swapped = Array2::from(Vec::from_iter((0..audio.ncols()).map(quad))).reversed_axes();
        let labels = Vec::from_iter(labels_in(&rows)?.into_iter().map(|label| swap.label(label)));
        Ok((swapped, labels::to_rows(&labels)))
    })?;
    Ok((audio.into_pyarray(py), table(py, rows)))
}

#[pyclass(frozen, module = "seldgen._native")]
pub struct Pipeline {
    inner: seldgen_augment::Pipeline,
    layout: Layout,
}

#[derive(Deserialize)]
struct Keys {
    kind: Kind,
    augment: Augment,
}

#[pymethods]
impl Pipeline {
    #[new]
    fn new(
        py: Python,
        keys: &str,
        targets: TargetFields,
        statistics: Option<PyReadonlyArray3<f32>>,
    ) -> PyResult<Self> {
        let statistics = statistics.as_ref().map(PyReadonlyArray3::as_array);
        run(py, || {
            let Keys { kind, augment } = keywords(keys)?;
            let standardiser = statistics.map(|it| standardiser(kind, it)).transpose()?;
            let inner = seldgen_augment::Pipeline::new(augment.config()?, kind, standardiser)?;
            Ok(Self { inner, layout: Layout { kind, targets: targets.checked()? } })
        })
    }

    fn apply(&self, py: Python, arrays: Arrays, seed: Vec<u64>) -> PyResult<()> {
        on_batch(py, arrays, Some(self.layout.targets), |kind, batch| {
            if kind != self.layout.kind {
                let (theirs, ours) = (kind.name(), self.layout.kind.name());
                return Err(Error::Mismatch(format!(
                    "the features are {theirs}, but the pipeline is for {ours}"
                )));
            }
            let root = seed.iter().fold(Seed::new(0), |seed, &part| seed.at(part));
            let seeds =
                Vec::from_iter((0..batch.examples().len() as u64).map(|it| root.named("examples").at(it)));
            self.inner.apply(batch, &seeds, root);
            Ok(())
        })
    }
}
