//! The generator.

use std::path::{Path, PathBuf};

use ndarray::Array2;
use numpy::{IntoPyArray, PyArray2};
use pyo3::prelude::*;
use seldgen_core::layout::Format;
use seldgen_core::recipe::Recipe;
use seldgen_core::staging::Staging;
use seldgen_core::{Error, Result, labels, names};
use seldgen_synth::{Plan, Recording, Settings};

use crate::convert::{keywords, raised, within};
use crate::labels::table;
use crate::process::run;

/// [channel, sample].
type Audio<'py> = Bound<'py, PyArray2<f32>>;
/// A format's name, its mixture, and its stems by name.
type Rendered<'py> = (String, Audio<'py>, Vec<(&'static str, Audio<'py>)>);

#[pyclass(frozen, module = "seldgen._native")]
pub struct Synthesizer {
    inner: seldgen_synth::Synthesizer,
    #[pyo3(get)]
    spill: Option<PathBuf>,
}

/// Python asks for rooms in any order, so a large bank goes to disk. Returns the folder, which the processes that hold
/// copies of one object share: `shared` is the original's.
pub fn spill(synthesizer: &seldgen_synth::Synthesizer, shared: Option<PathBuf>) -> Result<Option<PathBuf>> {
    if !synthesizer.bank().is_large() {
        return Ok(None);
    }
    let staging =
        shared.and_then(|it| Staging::join(&it)).map_or_else(|| Staging::new(&std::env::temp_dir()), Ok)?;
    let folder = staging.folder().to_owned();
    synthesizer.bank().spill_into(staging);
    Ok(Some(folder))
}

fn one_part(mut parts: Vec<Settings>, number: Option<i64>) -> Result<Settings> {
    if number.is_none() && parts.len() > 1 {
        let subsets = names::list(parts.iter().map(Settings::subset));
        return Err(Error::Setting(format!(
            "the recipe makes {subsets}: choose one with `part`, from 1 to {}",
            parts.len()
        )));
    }
    Ok(parts.swap_remove(within("part", number.unwrap_or(1), 1, parts.len())? - 1))
}

/// The samples stay interleaved, so that NumPy gets them without a copy.
fn audio(py: Python<'_>, format: Format, samples: Vec<f32>) -> Audio<'_> {
    let shape = (samples.len() / format.channels(), format.channels());
    Array2::from_shape_vec(shape, samples)
        .expect("channels are equally long")
        .reversed_axes()
        .into_pyarray(py)
}

#[pymethods]
impl Synthesizer {
    #[new]
    fn new(
        py: Python,
        keys: &str,
        recipe: Option<PathBuf>,
        part: Option<i64>,
        spill: Option<PathBuf>,
    ) -> PyResult<Self> {
        run(py, || {
            let settings = one_part(seldgen_synth::resolve(recipe.as_deref(), &[keywords(keys)?])?, part)?;
            let inner = seldgen_synth::Synthesizer::new(settings)?;
            Ok(Self { spill: self::spill(&inner, spill)?, inner })
        })
    }

    #[getter]
    fn settings(&self) -> PyResult<String> {
        let keys = Recipe::from_fields(self.inner.settings()).map_err(raised)?;
        Ok(serde_json::to_string(&keys).expect("valid settings are valid JSON"))
    }

    #[getter]
    fn count(&self) -> u32 {
        self.inner.settings().mixture_count()
    }

    #[getter]
    fn classes(&self) -> Vec<&str> {
        self.inner.classes().names().collect()
    }

    #[getter]
    fn rooms(&self) -> Vec<&str> {
        self.inner.rooms().iter().map(|room| room.name.as_str()).collect()
    }

    #[getter]
    fn notices(&self) -> Vec<String> {
        self.inner.notices().to_vec()
    }

    #[getter]
    fn skipped(&self) -> Vec<String> {
        self.inner.skipped_clips().into_iter().map(|clip| clip.cause).collect()
    }

    fn plan(&self, py: Python, number: std::num::NonZeroU32) -> PyResult<String> {
        run(py, || Ok(self.inner.plan(number.get())?.to_json()))
    }

    /// Each format's sound, the labels, and the labels in stereo's form.
    #[expect(clippy::type_complexity, reason = "it is a tuple in Python")]
    fn render<'py>(
        &self,
        py: Python<'py>,
        plan: &str,
    ) -> PyResult<(Vec<Rendered<'py>>, Bound<'py, PyArray2<f64>>, Bound<'py, PyArray2<f64>>)> {
        let (mixture, labels) = run(py, || {
            let plan = Plan::from_json(plan, Path::new("plan"))?;
            Ok((self.inner.render(&plan)?, self.inner.labels(&plan)))
        })?;
        let rendered = |Recording { format, samples, stems }| {
            let stems = stems.into_iter().map(|(stem, samples)| (stem.name(), audio(py, format, samples)));
            (format.to_string(), audio(py, format, samples), stems.collect())
        };
        let mut rows = labels::to_rows(&labels);
        rows.values.iter_mut().for_each(|value| *value = value.round());
        Ok((
            mixture.into_iter().map(rendered).collect(),
            table(py, rows),
            table(py, labels::to_stereo_rows(&labels)),
        ))
    }
}
