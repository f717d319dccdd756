//! A run's features, ahead of the run.

use std::path::PathBuf;

use seldgen_core::{Result, parallel};
use seldgen_dataset::{FeatureCache, Recording};

use crate::data::Data;
use crate::job::Options;
use crate::settings::Settings;

/// The features that a run would read, and their cache.
pub struct Features {
    cache: FeatureCache,
    recordings: Vec<Recording>,
}

impl Features {
    /// Lists the recordings.
    pub fn new(settings: &Settings, datasets: &[PathBuf], options: &Options) -> Result<Self> {
        let recordings = Data::open(datasets, settings)?.recordings.into_iter().map(|(it, _)| it).collect();
        Ok(Self {
            cache: FeatureCache { folder: options.cache_folder(), extractor: settings.extractor() },
            recordings,
        })
    }

    /// Whether all are in the cache.
    pub fn are_cached(&self) -> Result<bool> {
        Ok(!parallel::try_map(&self.recordings, usize::MAX, |it| self.cache.has(it))?.contains(&false))
    }

    /// Extracts those that are not, and returns the number of all.
    pub fn fill(&self) -> Result<usize> {
        self.cache.fill(&Vec::from_iter(&self.recordings), |_| ()).map(|all| all.len())
    }
}
