//! The trainer's examples, stored or fresh, by their numbers.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use ndarray::{Array3, Array4, Axis};
use numpy::{IntoPyArray, PyArray2, PyArray3, PyArray4, PyReadonlyArray3};
use pyo3::prelude::*;
use seldgen_augment::{Layout, Pipeline};
use seldgen_core::classes::{Choice, ClassSet};
use seldgen_core::seed::Seed;
use seldgen_core::{Error, FRAMES_PER_SECOND, Result, labels};
use seldgen_dataset::{
    Cached, Corpus, Crops, FeatureCache, Fresh, FreshRun, FreshSettings, Picks, Protocol, Recording, Role,
    Shape, padded_chunk,
};
use seldgen_features::{Extractor, Form, Kind, Moments, Padding, Standardiser, Targets};
use serde::Deserialize;

use crate::convert::{Augment, anchored, class_list, keywords, raised, standardiser, within};
use crate::labels::table;
use crate::process::run;
use crate::synthesizer::spill;

/// Ten minutes.
const MAX_EXAMPLE_FRAMES: usize = 6000;
/// A sampler seldom asks for neighbours together, so by default a mixture has one example, after so many frames.
const LEAD_FRAMES: usize = 10;
/// Ctrl-C is heard between groups of so many recordings.
const RECORDINGS_AT_ONCE: usize = 256;

/// What both kinds of examples have.
#[derive(Deserialize)]
struct Common {
    /// What relative paths start from.
    folder: PathBuf,
    kind: Kind,
    padding: Padding,
    form: Form,
    frames: i64,
    augment: Augment,
    classes: Option<Choice>,
    seed: u64,
}

/// The same, checked.
struct Cut {
    folder: PathBuf,
    extractor: Extractor,
    form: Form,
    frames: usize,
    augment: seldgen_augment::Config,
    classes: Option<Choice>,
    seed: u64,
    standardiser: Option<Standardiser>,
}

#[derive(Deserialize)]
struct Stored {
    #[serde(deserialize_with = "seldgen_core::recipe::one_or_many")]
    data: Vec<PathBuf>,
    role: Role,
    crops: Crops,
    validation_share: f64,
    cache: PathBuf,
}

impl Cut {
    fn new(json: &str, statistics: Option<PyReadonlyArray3<f32>>) -> Result<Self> {
        let Common { folder, kind, padding, form, frames, augment, classes, seed } = keywords(json)?;
        let augment = augment.config()?;
        Pipeline::new(augment.clone(), kind, None)?;
        Ok(Self {
            extractor: Extractor { kind, padding },
            frames: within("frames", frames, 1, MAX_EXAMPLE_FRAMES)?,
            classes: classes.map(|it| anchored(it, &folder)),
            standardiser: statistics.map(|it| standardiser(kind, it.as_array())).transpose()?,
            folder,
            form,
            augment,
            seed,
        })
    }

    fn examples(
        self,
        recordings: Vec<(Recording, Cached)>,
        fresh: Option<Arc<Fresh>>,
        (crops, needs_chunks): (Crops, bool),
        classes: &ClassSet,
        moments: impl FnOnce() -> Result<Moments>,
    ) -> Result<Examples> {
        let (kind, frames) = (self.extractor.kind, self.frames);
        let standardiser = self.standardiser.map_or_else(|| moments().map(|it| it.standardiser()), Ok)?;
        let layout = Layout { kind, targets: Targets { form: self.form, classes: classes.classes().len() } };
        fresh.iter().try_for_each(|it| it.require_encodable(layout.targets))?;
        let inner = seldgen_dataset::Examples::new(
            recordings.iter().map(|(recording, cached)| (recording, cached.clone())),
            fresh.clone(),
            layout,
            Shape { examples: 1, fresh: usize::from(!needs_chunks), frames, crops },
            Pipeline::new(self.augment, kind, Some(standardiser.clone()))?,
            Seed::new(self.seed).named("train"),
        )?;
        Ok(Examples {
            inner,
            recordings,
            is_fresh: fresh.is_some(),
            chunk_len: kind.shape(frames).1,
            standardiser,
            classes: classes.names().map(str::to_owned).collect(),
            notices: Vec::new(),
            spill: None,
        })
    }
}

#[pyclass(frozen, module = "seldgen._native")]
pub struct Examples {
    inner: seldgen_dataset::Examples,
    recordings: Vec<(Recording, Cached)>,
    is_fresh: bool,
    /// The features' frames in an example.
    chunk_len: usize,
    standardiser: Standardiser,
    #[pyo3(get)]
    classes: Vec<String>,
    #[pyo3(get)]
    notices: Vec<String>,
    #[pyo3(get)]
    spill: Option<PathBuf>,
}

fn fill(py: Python, cache: &FeatureCache, recordings: &[&Recording]) -> PyResult<Vec<Cached>> {
    let mut cached = Vec::new();
    for group in recordings.chunks(RECORDINGS_AT_ONCE) {
        cached.extend(run(py, || cache.fill(group, |_| ()))?);
        py.check_signals()?;
    }
    Ok(cached)
}

fn open_stored(stored: &Stored, cut: &Cut) -> Result<(Corpus, Vec<Role>)> {
    let data = Vec::from_iter(stored.data.iter().map(|path| cut.folder.join(path)));
    let corpus = Corpus::open(&data, cut.extractor.kind.array(), class_list(cut.classes.as_ref())?.as_ref())?;
    let roles = Protocol::Honest { validation_share: stored.validation_share }.roles(&corpus.recordings)?;
    if !roles.contains(&stored.role) {
        return Err(Error::Mismatch(format!(
            "no recording of the data has the role `{}`",
            stored.role.name()
        )));
    } else if cut.standardiser.is_none() && !roles.contains(&Role::Train) {
        return Err(Error::Mismatch(
            "the data has only the test fold: give the `statistics` of the training data".into(),
        ));
    }
    Ok((corpus, roles))
}

#[pymethods]
impl Examples {
    #[staticmethod]
    fn stored(
        py: Python,
        common: &str,
        keys: &str,
        statistics: Option<PyReadonlyArray3<f32>>,
    ) -> PyResult<Self> {
        let (cut, stored) =
            (Cut::new(common, statistics).map_err(raised)?, keywords::<Stored>(keys).map_err(raised)?);
        let (corpus, roles) = run(py, || open_stored(&stored, &cut))?;
        let having = |wanted: Role| {
            Vec::from_iter(corpus.recordings.iter().zip(&roles).filter(|it| *it.1 == wanted).map(|it| it.0))
        };
        let cache = FeatureCache { folder: cut.folder.join(&stored.cache), extractor: cut.extractor };
        let own = having(stored.role);
        let recordings = own.iter().copied().cloned().zip(fill(py, &cache, &own)?).collect();
        let trained =
            if cut.standardiser.is_none() { fill(py, &cache, &having(Role::Train))? } else { Vec::new() };
        let examples = run(py, || {
            let moments = || Cached::total_moments(cache.extractor.kind, &trained);
            cut.examples(
                recordings,
                None,
                (stored.crops, stored.role == Role::Train),
                &corpus.classes,
                moments,
            )
        })?;
        Ok(Self { notices: corpus.notices, ..examples })
    }

    #[staticmethod]
    fn fresh(
        py: Python,
        common: &str,
        keys: &str,
        statistics: Option<PyReadonlyArray3<f32>>,
        spill: Option<PathBuf>,
    ) -> PyResult<Self> {
        let cut = Cut::new(common, statistics).map_err(raised)?;
        run(py, || {
            let mut settings: FreshSettings = keywords(keys)?;
            if settings.share.is_some() {
                return Err(Error::Setting("share cannot be set: all these examples are fresh".into()));
            }
            settings.synth.0.entry("duration").or_insert(
                ((cut.frames + LEAD_FRAMES.min(cut.frames - 1)) as f64 / FRAMES_PER_SECOND).into(),
            );
            settings.validate()?;
            settings.anchor(&cut.folder)?;
            let run = FreshRun {
                seed: cut.seed,
                extractor: cut.extractor,
                classes: cut.classes.clone(),
                held_out_rooms: BTreeSet::new(),
                example_frames: cut.frames,
            };
            let fresh = Arc::new(Fresh::open(&settings, &run)?);
            let (spill, classes) = (self::spill(fresh.synthesizer(), spill)?, fresh.synthesizer().classes());
            let examples =
                cut.examples(Vec::new(), Some(fresh.clone()), (Crops::Fixed, false), classes, || {
                    fresh.moments()
                })?;
            Ok(Self { notices: fresh.notices.clone(), spill, ..examples })
        })
    }

    /// The stored examples.
    #[getter]
    fn count(&self) -> usize {
        self.inner.chunk_count()
    }

    #[getter]
    fn statistics<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray3<f32>> {
        self.standardiser.to_array().into_pyarray(py)
    }

    #[getter]
    fn names(&self) -> Vec<&str> {
        self.recordings.iter().map(|(recording, _)| recording.stem.as_str()).collect()
    }

    /// Fresh examples are numbered through all epochs, and stored ones within each.
    #[expect(clippy::type_complexity, reason = "it is a tuple in Python")]
    fn batch<'py>(
        &self,
        py: Python<'py>,
        epoch: u64,
        numbers: Vec<u64>,
    ) -> PyResult<(Bound<'py, PyArray4<f32>>, Bound<'py, PyArray3<f32>>)> {
        let batch = run(py, || {
            let batch = numbers.iter().fold(Seed::new(epoch), |seed, &number| seed.at(number)).digest();
            let picks = match self.is_fresh {
                true => Picks { batch, pass: epoch, chunks: Vec::new(), fresh: numbers },
                false => Picks {
                    batch,
                    pass: epoch,
                    chunks: numbers.iter().map(|&it| it as u32).collect(),
                    fresh: Vec::new(),
                },
            };
            self.inner.picked(&picks)
        })?;
        Ok((batch.features.into_pyarray(py), batch.targets.into_pyarray(py)))
    }

    /// A whole recording as `seldgen predict` cuts it, its label frames, and its labels.
    #[expect(clippy::type_complexity, reason = "it is a tuple in Python")]
    fn recording<'py>(
        &self,
        py: Python<'py>,
        index: usize,
    ) -> PyResult<(Bound<'py, PyArray4<f32>>, usize, Bound<'py, PyArray2<f64>>)> {
        let (recording, cached) = &self.recordings[index];
        let chunks = run(py, || {
            cached.with_features(|all| {
                let chunks: Vec<Array3<f32>> =
                    (0..).map_while(|at| padded_chunk(all, at, self.chunk_len, &self.standardiser)).collect();
                let mut stacked = Array4::zeros((0, all.dim().0, self.chunk_len, all.dim().2));
                chunks.iter().for_each(|it| stacked.push(Axis(0), it.view()).expect("chunks have one shape"));
                stacked
            })
        })?;
        Ok((chunks.into_pyarray(py), cached.frames, table(py, labels::to_rows(&recording.labels))))
    }
}
