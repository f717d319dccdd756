//! Features on disk, under names that follow from everything that shaped them.

use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use ndarray::{Array3, ArrayView3};
use ndarray_npy::WriteNpyExt;
use seldgen_core::seed::Seed;
use seldgen_core::staging::Staging;
use seldgen_core::{AtPath, Result, parallel};
use seldgen_features::{Extractor, Kind, Moments, extract_file, recordings_at_once};

use crate::corpus::Recording;
use crate::mapped;

/// Raised whenever the same audio would give other features, or they are stored in another way.
const FEATURES_VERSION: u64 = 1;

/// One recording's features, as they were extracted.
#[derive(Clone, Debug)]
pub struct Cached {
    path: PathBuf,
    /// Its whole label frames.
    pub frames: usize,
}

impl Cached {
    /// Shows the array of [channel, time, bin] to `look`.
    pub fn with_features<T>(&self, look: impl FnOnce(ArrayView3<f32>) -> T) -> Result<T> {
        mapped::with_array(&self.path, look)
    }

    /// The sums that statistics are made from.
    pub fn moments(&self) -> Result<Moments> {
        let path = moments_path(&self.path);
        let stored = ndarray_npy::read_npy::<_, Array3<f64>>(&path)
            .ok()
            .and_then(|array| Moments::from_array(array.view()));
        stored.ok_or_else(|| seldgen_core::Error::input(&path, "is missing or damaged"))
    }

    /// The same, for several recordings together.
    pub fn total_moments<'a>(kind: Kind, all: impl IntoIterator<Item = &'a Self>) -> Result<Moments> {
        let mut total = Moments::new(kind);
        all.into_iter().try_for_each(|cached| cached.moments().map(|own| total.merge(&own)))?;
        Ok(total)
    }

    /// What lies at `path`, if it is whole.
    fn open(path: &Path, kind: Kind) -> Result<Self> {
        let cached = Self {
            path: path.to_owned(),
            frames: mapped::with_array(path, |features| features.dim().1 / kind.frames_per_label())?,
        };
        cached.moments().map(|_| cached)
    }
}

fn moments_path(features: &Path) -> PathBuf {
    features.with_extension("moments.npy")
}

/// A folder of features of one kind. Several processes may share it, and it may be deleted between runs.
#[derive(Clone, Debug)]
pub struct FeatureCache {
    /// The folder.
    pub folder: PathBuf,
    /// How the features are made.
    pub extractor: Extractor,
}

impl FeatureCache {
    fn path_of(&self, recording: &Recording) -> Result<PathBuf> {
        let audio = recording.audio.canonicalize().at(&recording.audio)?;
        // The fingerprint sees only some of the bytes; the place and the time of the last change stand for the rest.
        let changed = audio
            .metadata()
            .and_then(|file| file.modified())
            .at(&audio)?
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        let key = Seed::new(FEATURES_VERSION)
            .at(self.extractor.padding as u64)
            .at(recording.fingerprint)
            .at(changed.as_nanos() as u64)
            .with_bytes(audio.as_os_str().as_encoded_bytes());
        Ok(self.folder.join(self.extractor.kind.name()).join(format!(
            "{}-{:014x}.npy",
            recording.stem,
            key.digest()
        )))
    }

    /// Whether a recording's features are there, whole.
    pub fn has(&self, recording: &Recording) -> Result<bool> {
        Ok(Cached::open(&self.path_of(recording)?, self.extractor.kind).is_ok())
    }

    /// The features of each recording. Those that are missing or damaged are extracted; `on_recording` is told
    /// after each recording whether it was.
    pub fn fill(&self, recordings: &[&Recording], on_recording: impl Fn(bool) + Sync) -> Result<Vec<Cached>> {
        parallel::try_map(
            recordings,
            recordings_at_once(recordings.iter().map(|it| &it.audio)),
            |recording| {
                let path = self.path_of(recording)?;
                let found = Cached::open(&path, self.extractor.kind);
                let is_new = found.is_err();
                let cached = found.or_else(|_| {
                    self.extract(recording, &path).and_then(|()| Cached::open(&path, self.extractor.kind))
                })?;
                on_recording(is_new);
                Ok(cached)
            },
        )
    }

    fn extract(&self, recording: &Recording, path: &Path) -> Result<()> {
        let (features, mut moments) =
            (extract_file(self.extractor, &recording.audio)?, Moments::new(self.extractor.kind));
        moments.add(features.view());
        // Made only now, so that a full cache may be read-only.
        let staging = Staging::new(&self.folder)?;
        staging.write_with(&moments_path(path), |file| {
            moments.to_array().write_npy(file).map_err(std::io::Error::other)
        })?;
        staging.write_with(path, |file| features.write_npy(file).map_err(std::io::Error::other))
    }
}
